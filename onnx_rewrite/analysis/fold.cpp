#include "onnx_rewrite/analysis/fold.hpp"

#include <algorithm>
#include <map>

#include "onnx_rewrite/analysis/folding.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

Tensors filled(const Tensor& value, const Shape& shape) {
  return required(element_count(shape)) <= kMaxFilledElements ? Tensors{value.broadcast(shape)} : Tensors();
}

Tensors constant(const ConstantNode& op) {
  if (op.node.attribute_size() != 1) fail("no single value");
  const AttributeProto& value = op.node.attribute(0);
  if (value.name() == "value") {
    const std::optional<Tensor> tensor = op.editor.model().read(value.t());
    return tensor ? Tensors{*tensor} : Tensors();
  }
  if (value.name() == "value_int") return {int_tensor({value.i()}, {})};
  if (value.name() == "value_ints") return {int_list({value.ints().begin(), value.ints().end()})};
  if (value.name() == "value_float") return {scalar(Type::float32, value.f())};
  if (value.name() != "value_floats") return {};
  return {real_tensor(Type::float32, {value.floats().begin(), value.floats().end()}, {value.floats_size()})};
}

Tensors constant_of_shape(const ConstantNode& op) {
  const std::optional<Tensor> fill = fill_of(op.node, op.editor);
  return fill ? filled(*fill, to_ints(op[0])) : Tensors();
}

Tensors expand(const ConstantNode& op) { return filled(op[0], broadcast_shape(op[0].shape(), to_ints(op[1]))); }

Tensors slice(const ConstantNode& op) {
  const std::vector<AxisSlice> slices = read_slice(op.node, [&](int index) {
    const std::optional<Tensor> list = op.optional(index);
    return list ? std::optional(sizes_of(to_ints(*list))) : std::nullopt;
  });
  Tensor data = op[0];
  Ints axes;
  for (const AxisSlice& slice : slices) {
    const int64_t axis = checked_axis(axes.emplace_back(required(slice.axis.if_known())), data.rank());
    const std::optional<AxisSlice::Range> range = slice.range(data.shape()[axis]);
    if (!range) return {};
    data = data.slice(axis, range->first, range->count, range->step);
  }
  return sorted_axes(axes, data.rank()).empty() ? Tensors() : Tensors{data};
}

Tensors split(const ConstantNode& op) {
  const Tensor data = op[0];
  const int64_t axis = checked_axis(int_attribute(op.node, "axis", 0), data.rank());
  const int64_t size = data.shape()[axis];
  const int64_t count = std::max(op.node.output_size(), 1);
  Ints even(count, (size + count - 1) / count);
  if (find_attribute(op.node, "num_outputs") != nullptr) even.back() = size - (even.front() * (count - 1));
  Tensors parts;
  int64_t start = 0;
  for (const int64_t length : op.list("split", 1).value_or(even)) {
    if (length < 0 || length > size) fail("the sizes do not fit");
    parts.push_back(data.slice(axis, start, length));
    start += length;
  }
  if (start != size) fail("the sizes do not add up");
  return parts;
}

Tensors reshape(const ConstantNode& op) {
  const Tensor data = op[0];
  Shape shape = to_ints(op[1]);
  for (size_t axis = 0; axis < std::min(shape.size(), data.shape().size()); ++axis) {
    if (shape[axis] == 0 && int_attribute(op.node, "allowzero", 0) == 0) shape[axis] = data.shape()[axis];
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = data.size() / std::max<int64_t>(required(element_count(shape)), 1);
  }
  const Tensor result = data.reshaped(shape);
  if (!result.shares_storage(data) && !op.may_allocate(shape, data.type())) return {};
  return {result};
}

Tensors squeeze(const ConstantNode& op) {
  Shape shape = op[0].shape();
  const Ints axes = sorted_axes(op.list("axes", 1).value_or(Ints()), op[0].rank());
  if (axes.empty()) std::erase(shape, 1);
  for (size_t at = axes.size(); at > 0; --at) shape.erase(shape.begin() + axes[at - 1]);
  return {op[0].reshaped(shape)};
}

Tensors unsqueeze(const ConstantNode& op) {
  Shape shape = op[0].shape();
  const Ints axes = required(op.list("axes", 1));
  for (const int64_t axis : sorted_axes(axes, op[0].rank() + std::ssize(axes))) shape.insert(shape.begin() + axis, 1);
  return {op[0].reshaped(shape)};
}

Tensors transpose(const ConstantNode& op) { return {op[0].transposed(permutation_of(op.node, op[0].rank()))}; }

Tensors convert(const ConstantNode& op) {
  const auto type = static_cast<Type>(int_attribute(op.node, "to", 0));
  if (!is_computable(type) || (type != op[0].type() && !op.may_allocate(op[0].shape(), type))) return {};
  return {cast(op[0], type)};
}

Tensors concatenate(const ConstantNode& op) {
  Tensors parts;
  for (size_t index = 0; index < op.operands.size(); ++index) {
    parts.push_back(op[index]);
    if (!op.may_allocate(parts.back().shape(), parts.back().type())) return {};
  }
  return {concat(parts, int_attribute(op.node, "axis", 0))};
}

Tensors pick(const ConstantNode& op) {
  const int64_t axis = checked_axis(int_attribute(op.node, "axis", 0), op[0].rank());
  Shape shape = op[0].shape();
  shape[axis] = op[1].size();
  if (shape[axis] > kMaxFilledElements || !op.may_allocate(shape, op[0].type())) return {};
  return {gather(op[0], op[1], axis)};
}

Tensors sum(const ConstantNode& op) {
  if (!is_floating(op[0].type()) || op[0].type() != op[1].type()) return {};
  if (!op.may_allocate(broadcast_shape(op[0].shape(), op[1].shape()), Type::float64)) return {};
  return {add(op[0], op[1])};
}

Tensors flatten(const ConstantNode& op) {
  const Shape shape = op[0].shape();
  const int64_t axis = int_attribute(op.node, "axis", 1);
  const auto cut = shape.begin() + (axis == op[0].rank() ? axis : checked_axis(axis, op[0].rank()));
  return {op[0].reshaped({required(element_count({shape.begin(), cut})), required(element_count({cut, shape.end()}))})};
}

Tensors identity(const ConstantNode& op) { return {op[0]}; }

FoldingRule rule_for(const NodeProto& node) {
  static const std::map<std::string, FoldingRule> rules = {{"Add", sum},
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
