// The operators of NodeFactory, each as the opset spells it.

#include <algorithm>
#include <limits>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/factory/node_factory.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {

Values NodeFactory::op_with_list(const std::string& op_type, const Value& value, const std::string& name,
                                 const Ints& list, Attributes attributes, int64_t outputs) {
  if (opset() >= 13) return op(op_type, {value, ints(list)}, attributes, outputs);
  attributes.push_back(ints_attr(name, list));
  return op(op_type, {value}, attributes, outputs);
}

Value NodeFactory::cast(const Value& value, Type type) {
  return op("Cast", {value}, {int_attr("to", static_cast<int64_t>(type))});
}

Value NodeFactory::clip(const Value& value, Type type, float low, float high) {
  if (opset() < 11) return op("Clip", {value}, {float_attr("min", low), float_attr("max", high)});
  return op("Clip", {value, number(type, low), number(type, high)});
}

Value NodeFactory::concat(const Values& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : op("Concat", parts, {int_attr("axis", axis)});
}

Value NodeFactory::fail_if(const Value& is_wrong, const Value& value, int64_t rank) {
  const Value same_shape = constant(int_tensor(Ints(rank, 0), {1, rank}), "same_shape");
  // If `is_wrong`, the Gather is out of range.
  return op("Reshape", {value, op("Gather", {same_shape, cast(is_wrong, Type::int64)})});
}

Value NodeFactory::gather(const Value& value, const Value& indices, int64_t axis) {
  return op("Gather", {value, indices}, {int_attr("axis", axis)});
}

Value NodeFactory::pad(const Value& value, const Ints& pads) {
  if (pads == Ints(pads.size(), 0)) return value;
  return opset() >= 11 ? op("Pad", {value, ints(pads)}) : op("Pad", {value}, {ints_attr("pads", pads)});
}

Value NodeFactory::reduce(const std::string& op_type, const Value& value, const Ints& axes, bool keeps_axes) {
  const AttributeProto keepdims = int_attr("keepdims", keeps_axes ? 1 : 0);
  if (opset() >= (op_type == "ReduceSum" ? 13 : 18)) return op(op_type, {value, ints(axes)}, {keepdims});
  return op(op_type, {value}, {ints_attr("axes", axes), keepdims});
}

Value NodeFactory::reshape(const Value& value, const Shape& shape) {
  Value source = value;
  if (std::ranges::all_of(shape, [](int64_t dim) { return dim > 0; }) && !value.constant) {
    // With every size given, the reshapes before this one can be skipped.
    for (const NodeProto* node = nullptr; fact(source).fixed_shape() != shape; source = this->value(node->input(0))) {
      node = scope().producer(source.name);
      const bool is_reshape = node != nullptr && only_reshapes(*node);
      if (!is_reshape || input_of(*node, 0).empty()) return op("Reshape", {source, ints(shape)});
    }
    return source;
  }
  return op("Reshape", {source, ints(shape)});
}

Value NodeFactory::reshape_to_sizes(const Value& value, const Sizes& sizes) {
  const Fact data = fact(value);
  if (const std::optional<Ints> shape = reshape_operand(data, sizes)) return op("Reshape", {value, ints(*shape)});
  const Sizes own = data.shape.value_or(Sizes());
  Values parts;
  int others = 0;
  for (const Size& wanted : sizes) {
    const auto same = std::ranges::find(own, wanted);
    const bool is_own = is_symbolic(wanted) && same != own.end();
    if (wanted == 0 || (!is_own && !is_known(wanted) && ++others > 1)) return {};
    parts.push_back(is_own ? size(value, same - own.begin()) : ints({wanted.if_known().value_or(-1)}));
  }
  return op("Reshape", {value, concat(parts, 0)});
}

Value NodeFactory::slice(const Value& value, int64_t axis, int64_t start, int64_t end, int64_t step) {
  if (step != 1) return op("Slice", {value, ints({start}), ints({end}), ints({axis}), ints({step})});
  if (opset() >= 10) return op("Slice", {value, ints({start}), ints({end}), ints({axis})});
  return op("Slice", {value}, {ints_attr("starts", {start}), ints_attr("ends", {end}), ints_attr("axes", {axis})});
}

Value NodeFactory::squeeze(const Value& value, int64_t axis) {
  return op_with_list("Squeeze", value, "axes", {axis})[0];
}

Value NodeFactory::unsqueeze(const Value& value, const Ints& axes) {
  return op_with_list("Unsqueeze", value, "axes", axes)[0];
}

Value NodeFactory::transpose(const Value& value, const Ints& permutation) {
  return op("Transpose", {value}, {ints_attr("perm", permutation)});
}

Value NodeFactory::move_axis(const Value& value, int64_t rank, int64_t from, int64_t to) {
  Ints order = first_numbers(rank);
  order.erase(order.begin() + checked_axis(from, rank));
  order.insert(order.begin() + checked_axis(to, rank), checked_axis(from, rank));
  return std::ranges::is_sorted(order) ? value : transpose(value, order);
}

Value NodeFactory::with_unit_axes(const Value& value, const Sizes& from, const Sizes& to) {
  const auto long_axes = [](const Sizes& shape) { return std::ssize(shape) - std::ranges::count(shape, 1); };
  const NodeProto* before = value.constant ? nullptr : scope().producer(value.name);
  if (before != nullptr && is_new(value) && is_any_op(*before, {"Squeeze", "Unsqueeze"})) {
    const std::optional<Sizes> earlier = scope().fact(before->input(0)).shape;
    if (earlier && long_axes(*earlier) == long_axes(from)) {
      return with_unit_axes(this->value(before->input(0)), *earlier, to);
    }
  }
  Ints dropped;
  Ints added;
  for (int64_t old_axis = 0, new_axis = 0; old_axis < std::ssize(from) || new_axis < std::ssize(to);) {
    const bool was_unit = old_axis < std::ssize(from) && from[old_axis] == 1;
    const bool is_unit = new_axis < std::ssize(to) && to[new_axis] == 1;
    if (was_unit && !is_unit) dropped.push_back(old_axis);
    if (is_unit && !was_unit) added.push_back(new_axis);
    if (was_unit || !is_unit) ++old_axis;
    if (is_unit || !was_unit) ++new_axis;
  }
  const Value squeezed = dropped.empty() ? value : op_with_list("Squeeze", value, "axes", dropped)[0];
  return added.empty() ? squeezed : unsqueeze(squeezed, added);
}

Values NodeFactory::split(const Value& value, int64_t axis, int64_t parts) {
  if (parts == 1) return {value};
  Attributes attributes{int_attr("axis", axis)};
  if (opset() >= 18) attributes.push_back(int_attr("num_outputs", parts));
  return op("Split", {value}, attributes, parts);
}

Values NodeFactory::split(const Value& value, int64_t axis, const Ints& sizes) {
  return op_with_list("Split", value, "split", sizes, {int_attr("axis", axis)}, std::ssize(sizes));
}

Value NodeFactory::reverse(const Value& value, int64_t axis) {
  if (opset() < 10) return reverse_by_gather(value, axis);
  const Value past_the_first{this, "past_the_first", int_list({-std::numeric_limits<int64_t>::max()})};
  return op("Slice", {value, ints({-1}), past_the_first, ints({axis}), ints({-1})});
}

Value NodeFactory::reverse_by_gather(const Value& value, int64_t axis) {
  const Value count = size(value, axis);
  const Value forward = count_to(count);
  if (forward.constant) {
    return gather(
        value,
        constant(forward.constant->slice(0, forward.constant->size() - 1, forward.constant->size(), -1), "backward"),
        axis);
  }
  return gather(value, (count - ints({1})) - forward, axis);
}

Value NodeFactory::size(const Value& value, int64_t axis) {
  if (const Size size = fact(value).dim(axis); is_known(size)) return ints({size.number()});
  if (opset() >= 15 && axis >= 0) return op("Shape", {value}, {int_attr("start", axis), int_attr("end", axis + 1)});
  return op("Gather", {op("Shape", {value}), ints({axis})});
}

Value NodeFactory::count_to(const Value& size) {
  if (const Size count = fact(size).only_element(); is_known(count) && count.number() <= kMaxFilledElements) {
    return constant(int_list(first_numbers(count.number())), "count");
  }
  if (opset() >= 11) return op("Range", {number(Type::int64, 0), squeeze(size, 0), number(Type::int64, 1)});
  return count_without_range(size);
}

Value NodeFactory::count_without_range(const Value& size) {
  return squeeze(op("NonZero", {op("Expand", {number(Type::float32, 1), size})}), 0);
}

}  // namespace onnx_rewrite
