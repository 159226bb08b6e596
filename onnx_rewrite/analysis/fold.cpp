#include "onnx_rewrite/analysis/fold.hpp"

#include <algorithm>
#include <map>

#include "onnx_rewrite/analysis/call.hpp"
#include "onnx_rewrite/analysis/slice.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

Tensors filled(const Tensor& value, const Shape& shape) {
  return required(element_count(shape)) <= kMaxFilledElements ? Tensors{value.broadcast(shape)} : Tensors();
}

Tensors constant(const Call& call) {
  if (call.node.attribute_size() != 1) fail("no single value");
  const AttributeProto& value = call.node.attribute(0);
  if (value.name() == "value") {
    const std::optional<Tensor> tensor = call.editor.model().read(value.t());
    return tensor ? Tensors{*tensor} : Tensors();
  }
  if (value.name() == "value_int") return {int_tensor({value.i()}, {})};
  if (value.name() == "value_ints") return {int_list({value.ints().begin(), value.ints().end()})};
  if (value.name() == "value_float") return {scalar(Type::float32, value.f())};
  if (value.name() != "value_floats") return {};
  return {real_tensor(Type::float32, {value.floats().begin(), value.floats().end()}, {value.floats_size()})};
}

Tensors constant_of_shape(const Call& call) {
  const std::optional<Tensor> fill = fill_of(call.node, call.editor);
  return fill ? filled(*fill, to_ints(call[0])) : Tensors();
}

Tensors expand(const Call& call) { return filled(call[0], broadcast_shape(call[0].shape(), to_ints(call[1]))); }

Tensors slice(const Call& call) {
  const std::vector<AxisSlice> slices = read_slice(call.node, [&](int index) {
    const std::optional<Tensor> list = call.optional(index);
    return list ? std::optional(sizes_of(to_ints(*list))) : std::nullopt;
  });
  Tensor data = call[0];
  Ints axes;
  for (const AxisSlice& slice : slices) {
    const int64_t axis = checked_axis(axes.emplace_back(required(slice.axis.if_known())), data.rank());
    const std::optional<AxisSlice::Range> range = slice.range(data.shape()[axis]);
    if (!range) return {};
    data = data.slice(axis, range->first, range->count, range->step);
  }
  return sorted_axes(axes, data.rank()).empty() ? Tensors() : Tensors{data};
}

Tensors split(const Call& call) {
  const Tensor data = call[0];
  const int64_t axis = checked_axis(int_attribute(call.node, "axis", 0), data.rank());
  const int64_t size = data.shape()[axis];
  const int64_t count = std::max(call.node.output_size(), 1);
  Ints even(count, (size + count - 1) / count);
  if (find_attribute(call.node, "num_outputs") != nullptr) even.back() = size - (even.front() * (count - 1));
  Tensors parts;
  int64_t start = 0;
  for (const int64_t length : call.list("split", 1).value_or(even)) {
    if (length < 0 || length > size) fail("the sizes do not fit");
    parts.push_back(data.slice(axis, start, length));
    start += length;
  }
  if (start != size) fail("the sizes do not add up");
  return parts;
}

Tensors reshape(const Call& call) {
  const Tensor data = call[0];
  Shape shape = to_ints(call[1]);
  for (size_t axis = 0; axis < std::min(shape.size(), data.shape().size()); ++axis) {
    if (shape[axis] == 0 && int_attribute(call.node, "allowzero", 0) == 0) shape[axis] = data.shape()[axis];
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = data.size() / std::max<int64_t>(required(element_count(shape)), 1);
  }
  const Tensor result = data.reshaped(shape);
  if (!result.shares_storage(data) && !call.may_allocate(shape, data.type())) return {};
  return {result};
}

Tensors squeeze(const Call& call) {
  Shape shape = call[0].shape();
  const Ints axes = sorted_axes(call.list("axes", 1).value_or(Ints()), call[0].rank());
  if (axes.empty()) std::erase(shape, 1);
  for (size_t at = axes.size(); at > 0; --at) shape.erase(shape.begin() + axes[at - 1]);
  return {call[0].reshaped(shape)};
}

Tensors unsqueeze(const Call& call) {
  Shape shape = call[0].shape();
  const Ints axes = required(call.list("axes", 1));
  for (const int64_t axis : sorted_axes(axes, call[0].rank() + std::ssize(axes))) shape.insert(shape.begin() + axis, 1);
  return {call[0].reshaped(shape)};
}

Tensors transpose(const Call& call) { return {call[0].transposed(permutation_of(call.node, call[0].rank()))}; }

Tensors convert(const Call& call) {
  const auto type = static_cast<Type>(int_attribute(call.node, "to", 0));
  if (!is_computable(type) || (type != call[0].type() && !call.may_allocate(call[0].shape(), type))) return {};
  return {cast(call[0], type)};
}

Tensors concatenate(const Call& call) {
  Tensors parts;
  for (size_t index = 0; index < call.operands.size(); ++index) {
    parts.push_back(call[index]);
    if (!call.may_allocate(parts.back().shape(), parts.back().type())) return {};
  }
  return {concat(parts, int_attribute(call.node, "axis", 0))};
}

Tensors pick(const Call& call) {
  const int64_t axis = checked_axis(int_attribute(call.node, "axis", 0), call[0].rank());
  Shape shape = call[0].shape();
  shape[axis] = call[1].size();
  if (shape[axis] > kMaxFilledElements || !call.may_allocate(shape, call[0].type())) return {};
  return {gather(call[0], call[1], axis)};
}

Tensors sum(const Call& call) {
  if (!is_floating(call[0].type()) || call[0].type() != call[1].type()) return {};
  if (!call.may_allocate(broadcast_shape(call[0].shape(), call[1].shape()), Type::float64)) return {};
  return {add(call[0], call[1])};
}

Tensors flatten(const Call& call) {
  const Shape shape = call[0].shape();
  const int64_t axis = int_attribute(call.node, "axis", 1);
  const auto cut = shape.begin() + (axis == call[0].rank() ? axis : checked_axis(axis, call[0].rank()));
  return {
      call[0].reshaped({required(element_count({shape.begin(), cut})), required(element_count({cut, shape.end()}))})};
}

Tensors identity(const Call& call) { return {call[0]}; }

CallRule rule_for(const NodeProto& node) {
  static const std::map<std::string, CallRule> rules = {{"Add", sum},
                                                        {"Cast", convert},
                                                        {"Concat", concatenate},
                                                        {"Constant", constant},
                                                        {"ConstantOfShape", constant_of_shape},
                                                        {"Expand", expand},
                                                        {"Flatten", flatten},
                                                        {"Gather", pick},
                                                        {"Identity", identity},
                                                        {"Reshape", reshape},
                                                        {"Slice", slice},
                                                        {"Split", split},
                                                        {"Squeeze", squeeze},
                                                        {"Transpose", transpose},
                                                        {"Unsqueeze", unsqueeze}};
  const auto found = rules.find(node.op_type());
  return found != rules.end() && is_standard_domain(node.domain()) ? found->second : nullptr;
}

}  // namespace

std::optional<Tensor> fill_of(const NodeProto& node, Editor& editor) {
  const AttributeProto* value = find_attribute(node, "value");
  const std::optional<Tensor> fill = value != nullptr ? editor.model().read(value->t()) : scalar(Type::float32, 0);
  return fill && fill->size() == 1 ? std::optional(fill->reshaped({})) : std::nullopt;
}

bool is_foldable(const NodeProto& node) { return rule_for(node) != nullptr; }

std::optional<Tensors> fold(const NodeProto& node, const Operands& operands, Editor& editor) {
  return results_of(rule_for(node), {node, operands, editor});
}

}  // namespace onnx_rewrite
