#include "onnx_rewrite/analysis/axes.hpp"

#include <algorithm>
#include <map>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/einsum.hpp"
#include "onnx_rewrite/operators/pad.hpp"
#include "onnx_rewrite/operators/quantized.hpp"
#include "onnx_rewrite/operators/reduce.hpp"
#include "onnx_rewrite/operators/slice.hpp"

namespace onnx_rewrite {
namespace {

/// The label of an axis whose places are mixed, moved or summed.
constexpr int64_t kMixed = -1;

/// A label for each axis, as in an Einsum. Axes of one label run side by side.
struct AxisLabels {
  std::vector<Ints> inputs;  // The operands that are left out have no such axes.
  Ints output;               // All outputs have these labels.
};

Ints constant_input(const NodeView& op, int operand) { return required(op.input(operand).fixed_content()); }

/// The labels of the first operand, if these of its axes are mixed.
Ints mixing(const NodeView& op, const Ints& axes) {
  Ints labels = first_numbers(op.rank());
  for (const int64_t axis : axes) labels[checked_axis(axis, op.rank())] = kMixed;
  return labels;
}

Ints mixing_from(const NodeView& op, int64_t first) {
  Ints labels = first_numbers(std::min(first, op.rank()));
  labels.resize(op.rank(), kMixed);
  return labels;
}

/// The labels of an operand that is broadcast to an output with these.
Ints broadcast_labels(const NodeView& op, int operand, const Ints& labels) {
  if (op.rank(operand) > std::ssize(labels)) fail("an operand has too many axes");
  return {labels.end() - op.rank(operand), labels.end()};
}

AxisLabels all_broadcast(const NodeView& op, const Ints& labels) {
  AxisLabels result{.output = labels};
  for (int at = 0; at < op.node.input_size(); ++at) result.inputs.push_back(broadcast_labels(op, at, labels));
  return result;
}

AxisLabels in_place(const Ints& labels) { return {{labels}, labels}; }

Ints without_mixed(Ints labels) {
  std::erase(labels, kMixed);
  return labels;
}

AxisLabels label_pointwise(const NodeView& op) {
  int64_t rank = 0;
  for (int at = 0; at < op.node.input_size(); ++at) rank = std::max(rank, op.rank(at));
  return all_broadcast(op, first_numbers(rank));
}

AxisLabels label_reduction(const NodeView& op, const Ints& axes) {
  const Ints labels = mixing(op, axes);
  return {{labels}, int_attribute(op.node, "keepdims", 1) != 0 ? labels : without_mixed(labels)};
}

AxisLabels label_unsqueeze(const NodeView& op) {
  const Ints axes = required(op.list("axes", 1));
  AxisLabels labels = in_place(mixing(op, {}));
  for (const int64_t axis : sorted_axes(axes, op.rank() + std::ssize(axes))) {
    labels.output.insert(labels.output.begin() + axis, kMixed);
  }
  return labels;
}

AxisLabels label_squeeze(const NodeView& op) {
  const Ints axes = required(op.list("axes", 1));
  if (axes.empty()) fail("runtimes disagree on what it squeezes");
  return {{mixing(op, axes)}, without_mixed(mixing(op, axes))};
}

AxisLabels label_slice(const NodeView& op) {
  Ints axes;
  for (const AxisSlice& slice : read_slice(op.node, op.scope)) axes.push_back(required(slice.axis.if_known()));
  if (axes.empty()) fail("its axes are not known");
  return in_place(mixing(op, axes));
}

AxisLabels label_pad(const NodeView& op) {
  const Sizes pads = required(pads_of(op.node, op.scope));
  Ints axes = first_numbers(op.rank());
  std::erase_if(axes, [&](int64_t axis) { return pads[axis] == 0 && pads[axis + op.rank()] == 0; });
  return in_place(mixing(op, axes));
}

AxisLabels label_tile(const NodeView& op) {
  const Sizes repeats = required(op.input(1).content);
  Ints axes = first_numbers(std::ssize(repeats));
  std::erase_if(axes, [&](int64_t axis) { return repeats[axis] == 1; });
  return in_place(mixing(op, axes));
}

AxisLabels label_gather(const NodeView& op) {
  const int64_t axis = op.axis(0);
  Ints indices = first_numbers(op.rank(1));
  for (int64_t& label : indices) label += op.rank();
  Ints output = without_mixed(mixing(op, {axis}));
  output.insert(output.begin() + axis, indices.begin(), indices.end());
  return {{mixing(op, {axis}), indices}, output};
}

/// Indices of size 1 on an axis are not broadcast. They reach only the first place.
AxisLabels label_elements(const NodeView& op) {
  Ints axes = first_numbers(op.rank());
  std::erase_if(axes, [&](int64_t axis) {
    return axis != op.axis(0) && op.input(0).dim(axis) != 1 && op.input(1).dim(axis) != 1;
  });
  return all_broadcast(op, mixing(op, axes));
}

AxisLabels label_scatter_nd(const NodeView& op) {
  const int64_t indexed = std::min(required(op.input(1).dim(-1).if_known()), op.rank());
  const Ints data = mixing(op, first_numbers(indexed));
  Ints updates(op.rank(1) - 1, kMixed);
  updates.insert(updates.end(), data.begin() + indexed, data.end());
  return {{data, {}, updates}, data};
}

AxisLabels label_one_hot(const NodeView& op) {
  AxisLabels labels = in_place(mixing(op, {}));
  labels.output.insert(labels.output.begin() + checked_axis(int_attribute(op.node, "axis", -1), op.rank() + 1), kMixed);
  return labels;
}

AxisLabels label_softmax(const NodeView& op) {
  return in_place(op.scope.editor().opset() < 13 ? mixing_from(op, op.axis(1)) : mixing(op, {op.axis(-1)}));
}

AxisLabels label_batch_normalization(const NodeView& op) {
  if (op.node.output_size() > 1 || int_attribute(op.node, "training_mode", 0) != 0) fail("it is training");
  return in_place(mixing(op, {1}));
}

AxisLabels label_quantization(const NodeView& op) {
  const std::optional<int64_t> axis = required(read_quantized(op)).axis;
  return in_place(mixing(op, axis ? Ints{*axis} : Ints()));
}

AxisLabels label_dft(const NodeView& op) {
  if (op.scope.editor().opset() < 20) return in_place(mixing(op, {op.axis(1), -1}));
  return in_place(mixing(op, {input_of(op.node, 2).empty() ? -2 : constant_input(op, 2).at(0), -1}));
}

AxisLabels label_reverse_sequence(const NodeView& op) {
  const Ints labels = mixing(op, {int_attribute(op.node, "time_axis", 0)});
  return {{labels, {int_attribute(op.node, "batch_axis", 1)}}, labels};
}

AxisLabels label_matmul(const NodeView& op) {
  const int right = is_op(op.node, "QLinearMatMul") ? 3 : 1;
  const auto stacked = std::max<int64_t>({op.rank(0) - 2, op.rank(right) - 2, 0});
  const int64_t row = stacked;
  const int64_t column = stacked + 1;
  const auto factor = [&](int operand, int64_t first, int64_t second) {
    Ints labels = first_numbers(stacked);
    labels.insert(labels.end(), {first, second});
    return op.rank(operand) > 1 ? broadcast_labels(op, operand, labels) : Ints{kMixed};
  };
  AxisLabels labels{std::vector<Ints>(right + 1), first_numbers(stacked)};
  labels.inputs[0] = factor(0, row, kMixed);
  labels.inputs[right] = factor(right, kMixed, column);
  if (op.rank(0) > 1) labels.output.push_back(row);
  if (op.rank(right) > 1) labels.output.push_back(column);
  return labels;
}

AxisLabels label_gemm(const NodeView& op) {
  return {
      {int_attribute(op.node, "transA", 0) != 0 ? Ints{kMixed, 0} : Ints{0, kMixed},
       int_attribute(op.node, "transB", 0) != 0 ? Ints{1, kMixed} : Ints{kMixed, 1}, broadcast_labels(op, 2, {0, 1})},
      {0, 1}};
}

AxisLabels label_einsum(const NodeView& op) {
  const Einsum einsum = read_einsum(op);
  AxisLabels labels{.output = {einsum.output.begin(), einsum.output.end()}};
  for (const std::string& term : einsum.inputs) labels.inputs.emplace_back(term.begin(), term.end());
  return labels;
}

using Labeller = AxisLabels (*)(const NodeView&);

std::map<std::string_view, Labeller> labellers() {
  std::map<std::string_view, Labeller> table;
  const auto add = [&](std::initializer_list<std::string_view> op_types, Labeller labeller) {
    for (const std::string_view op_type : op_types) table.emplace(op_type, labeller);
  };
  using Op = const NodeView&;
  add({"Cast", "Identity"}, label_pointwise);
  add({"Transpose"}, [](Op op) { return AxisLabels{{mixing(op, {})}, permutation_of(op.node, op.rank())}; });
  add({"Squeeze"}, label_squeeze);
  add({"Unsqueeze"}, label_unsqueeze);
  add({"Concat"}, [](Op op) { return all_broadcast(op, mixing(op, {op.axis(0)})); });
  add({"GatherElements", "ScatterElements"}, label_elements);
  add({"ScatterND"}, label_scatter_nd);
  add({"Split"}, [](Op op) { return in_place(mixing(op, {op.axis(0)})); });
  add({"Slice"}, label_slice);
  add({"Pad"}, label_pad);
  add({"Tile"}, label_tile);
  add({"Gather"}, label_gather);
  add({"OneHot"}, label_one_hot);
  add({"ReverseSequence"}, label_reverse_sequence);
  add({"Trilu"}, [](Op op) { return in_place(mixing(op, {-2, -1})); });
  add({"ArgMax", "ArgMin"}, [](Op op) { return label_reduction(op, {op.axis(0)}); });
  add({"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
       "ReduceSum", "ReduceSumSquare"},
      [](Op op) { return label_reduction(op, required(reduced_axes(op.node, op.scope))); });
  add({"CumSum"}, [](Op op) { return in_place(mixing(op, constant_input(op, 1))); });
  add({"LpNormalization", "TopK"}, [](Op op) { return in_place(mixing(op, {op.axis(-1)})); });
  add({"Hardmax", "LogSoftmax", "Softmax"}, label_softmax);
  add({"LayerNormalization", "RMSNormalization"},
      [](Op op) { return all_broadcast(op, mixing_from(op, op.axis(-1))); });
  add({"BatchNormalization"}, label_batch_normalization);
  add({"LRN"}, [](Op op) { return in_place(mixing(op, {1})); });
  add({"MeanVarianceNormalization"},
      [](Op op) { return in_place(mixing(op, ints_attribute(op.node, "axes").value_or(Ints{0, 2, 3}))); });
  add({"DequantizeLinear", "QuantizeLinear"}, label_quantization);
  add({"DFT"}, label_dft);
  add({"MatMul", "MatMulInteger", "QLinearMatMul"}, label_matmul);
  add({"Gemm"}, label_gemm);
  add({"Einsum"}, label_einsum);
  add({"Conv", "ConvInteger", "ConvTranspose", "DepthToSpace", "GroupNormalization", "InstanceNormalization",
       "QLinearConv", "STFT", "SpaceToDepth"},
      [](Op op) { return in_place(mixing_from(op, 1)); });
  // The indices that a MaxPool may give count through the whole tensor.
  add({"AveragePool", "GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "LpPool", "MaxPool"},
      [](Op op) { return in_place(mixing_from(op, output_of(op.node, 1).empty() ? 2 : 0)); });
  return table;
}

std::optional<AxisLabels> labels_of(const NodeProto& node, Scope& scope) {
  static const auto table = labellers();
  const auto found = table.find(node.op_type());
  try {
    if (traits_of(node).elements == Elements::pointwise) return label_pointwise({node, scope});
    if (found != table.end() && is_standard_domain(node.domain())) return found->second({node, scope});
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): what is invalid or not known has no labels
  }
  return std::nullopt;
}

/// A layer keeps its batch apart. In a dual-path model that batch is time.
std::optional<AxisLink> link_of_layer(const NodeProto& node, int operand, int64_t axis) {
  const int64_t batch = int_attribute(node, "layout", 0) != 0 ? 0 : 1;
  AxisLink link{{batch, {}, {}, {}, 0, batch, batch}, {2 * batch, batch, batch}};
  link.inputs.resize(node.input_size());
  link.outputs.resize(node.output_size());
  return link.inputs[operand] == axis ? std::optional(link) : std::nullopt;
}

std::optional<int64_t> axis_labelled(int64_t label, const Ints& labels) {
  const auto found = std::ranges::find(labels, label);
  return found != labels.end() ? std::optional(found - labels.begin()) : std::nullopt;
}

}  // namespace

std::optional<AxisLink> link_of(const NodeProto& node, Scope& scope, int operand, int64_t axis) {
  if (is_any_op(node, {"GRU", "LSTM", "RNN"})) return link_of_layer(node, operand, axis);
  std::optional<AxisLabels> labels = labels_of(node, scope);
  if (!labels) return std::nullopt;
  labels->inputs.resize(node.input_size());
  if (axis >= std::ssize(labels->inputs[operand])) return std::nullopt;
  const int64_t label = labels->inputs[operand][axis];
  const std::optional<int64_t> output = axis_labelled(label, labels->output);
  if (label == kMixed || !output) return std::nullopt;
  AxisLink link{.outputs = Ints(node.output_size(), *output)};
  for (const Ints& input : labels->inputs) {
    if (std::ranges::count(input, label) > 1) return std::nullopt;  // A diagonal.
    link.inputs.push_back(axis_labelled(label, input));
  }
  return link;
}

}  // namespace onnx_rewrite
