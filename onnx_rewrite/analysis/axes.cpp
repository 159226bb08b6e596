#include "onnx_rewrite/analysis/axes.hpp"

#include <algorithm>
#include <map>
#include <sstream>

#include "onnx_rewrite/analysis/call.hpp"
#include "onnx_rewrite/analysis/slice.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"

namespace onnx_rewrite {
namespace {

/// The label of an axis whose places are mixed, moved or summed.
constexpr int64_t kMixed = -1;

/// A label for each axis, as in an Einsum. Axes of one label run side by side.
struct AxisLabels {
  std::vector<Ints> inputs;  // The operands that are left out have no such axes.
  Ints output;               // Of each output.
};

/// A node, with what is known of its operands.
struct Operator {
  const NodeProto& node;
  Scope& scope;

  int64_t rank(int operand = 0) const {
    if (input_of(node, operand).empty()) return 0;
    return std::ssize(required(scope.fact(node.input(operand)).shape));
  }
  Size size(int operand, int64_t axis) const { return scope.fact(input_of(node, operand)).dim(axis); }
  int64_t axis(int64_t fallback) const { return checked_axis(int_attribute(node, "axis", fallback), rank()); }
  Ints numbers(int operand) const { return required(scope.fact(input_of(node, operand)).fixed_content()); }
  Ints listed_axes() const {
    const std::optional<Ints> attribute = ints_attribute(node, "axes");
    return attribute ? *attribute : numbers(1);
  }

  /// The labels of the first operand, if these of its axes are mixed.
  Ints mixing(const Ints& axes) const {
    Ints labels = first_numbers(rank());
    for (const int64_t axis : axes) labels[checked_axis(axis, rank())] = kMixed;
    return labels;
  }
  Ints mixing_from(int64_t first) const {
    Ints labels = first_numbers(std::min(first, rank()));
    labels.resize(rank(), kMixed);
    return labels;
  }
  /// The labels of an operand that is broadcast to an output with these.
  Ints broadcast(int operand, const Ints& labels) const {
    if (rank(operand) > std::ssize(labels)) fail("an operand has too many axes");
    return {labels.end() - rank(operand), labels.end()};
  }
  AxisLabels all_broadcast(const Ints& labels) const {
    AxisLabels result{.output = labels};
    for (int at = 0; at < node.input_size(); ++at) result.inputs.push_back(broadcast(at, labels));
    return result;
  }
};

AxisLabels in_place(const Ints& labels) { return {{labels}, labels}; }

Ints without_mixed(Ints labels) {
  std::erase(labels, kMixed);
  return labels;
}

AxisLabels label_pointwise(const Operator& it) {
  int64_t rank = 0;
  for (int at = 0; at < it.node.input_size(); ++at) rank = std::max(rank, it.rank(at));
  return it.all_broadcast(first_numbers(rank));
}

AxisLabels label_reduction(const Operator& it, const Ints& axes) {
  const Ints labels = it.mixing(axes);
  return {{labels}, int_attribute(it.node, "keepdims", 1) != 0 ? labels : without_mixed(labels)};
}

AxisLabels label_unsqueeze(const Operator& it) {
  const Ints axes = it.listed_axes();
  AxisLabels labels = in_place(it.mixing({}));
  for (const int64_t axis : sorted_axes(axes, it.rank() + std::ssize(axes))) {
    labels.output.insert(labels.output.begin() + axis, kMixed);
  }
  return labels;
}

AxisLabels label_squeeze(const Operator& it) {
  const Ints axes = it.listed_axes();
  if (axes.empty()) fail("runtimes disagree on what it squeezes");
  return {{it.mixing(axes)}, without_mixed(it.mixing(axes))};
}

AxisLabels label_slice(const Operator& it) {
  Ints axes;
  for (const AxisSlice& slice : read_slice(it.node, it.scope)) axes.push_back(required(slice.axis.if_known()));
  if (axes.empty()) fail("its axes are not known");
  return in_place(it.mixing(axes));
}

AxisLabels label_pad(const Operator& it) {
  const Sizes pads = required(pads_of(it.node, it.scope));
  Ints axes = first_numbers(it.rank());
  std::erase_if(axes, [&](int64_t axis) { return pads[axis] == 0 && pads[axis + it.rank()] == 0; });
  return in_place(it.mixing(axes));
}

AxisLabels label_tile(const Operator& it) {
  const Sizes repeats = required(it.scope.fact(input_of(it.node, 1)).content);
  Ints axes = first_numbers(std::ssize(repeats));
  std::erase_if(axes, [&](int64_t axis) { return repeats[axis] == 1; });
  return in_place(it.mixing(axes));
}

AxisLabels label_gather(const Operator& it) {
  const int64_t axis = it.axis(0);
  Ints indices = first_numbers(it.rank(1));
  for (int64_t& label : indices) label += it.rank();
  Ints output = without_mixed(it.mixing({axis}));
  output.insert(output.begin() + axis, indices.begin(), indices.end());
  return {{it.mixing({axis}), indices}, output};
}

/// Indices of size 1 on an axis are not broadcast. They reach only the first place.
AxisLabels label_elements(const Operator& it) {
  Ints axes = first_numbers(it.rank());
  std::erase_if(axes,
                [&](int64_t axis) { return axis != it.axis(0) && it.size(0, axis) != 1 && it.size(1, axis) != 1; });
  return it.all_broadcast(it.mixing(axes));
}

AxisLabels label_scatter_nd(const Operator& it) {
  const int64_t indexed = std::min(required(it.size(1, -1).if_known()), it.rank());
  const Ints data = it.mixing(first_numbers(indexed));
  Ints updates(it.rank(1) - 1, kMixed);
  updates.insert(updates.end(), data.begin() + indexed, data.end());
  return {{data, {}, updates}, data};
}

AxisLabels label_one_hot(const Operator& it) {
  AxisLabels labels = in_place(it.mixing({}));
  labels.output.insert(labels.output.begin() + checked_axis(int_attribute(it.node, "axis", -1), it.rank() + 1), kMixed);
  return labels;
}

AxisLabels label_softmax(const Operator& it) {
  return in_place(it.scope.editor().opset() < 13 ? it.mixing_from(it.axis(1)) : it.mixing({it.axis(-1)}));
}

AxisLabels label_batch_normalization(const Operator& it) {
  if (it.node.output_size() > 1 || int_attribute(it.node, "training_mode", 0) != 0) fail("it is training");
  return in_place(it.mixing({1}));
}

AxisLabels label_quantization(const Operator& it) {
  const bool has_one_scale = product_of(required(it.scope.fact(input_of(it.node, 1)).shape)) == 1;
  if (has_one_scale) return in_place(it.mixing({}));
  return in_place(it.rank(1) == 1 ? it.mixing({it.axis(1)}) : it.mixing_from(0));
}

AxisLabels label_dft(const Operator& it) {
  if (it.scope.editor().opset() < 20) return in_place(it.mixing({it.axis(1), -1}));
  return in_place(it.mixing({input_of(it.node, 2).empty() ? -2 : it.numbers(2).at(0), -1}));
}

AxisLabels label_reverse_sequence(const Operator& it) {
  const Ints labels = it.mixing({int_attribute(it.node, "time_axis", 0)});
  return {{labels, {int_attribute(it.node, "batch_axis", 1)}}, labels};
}

AxisLabels label_matmul(const Operator& it) {
  const int right = is_op(it.node, "QLinearMatMul") ? 3 : 1;
  const auto stacked = std::max<int64_t>({it.rank(0) - 2, it.rank(right) - 2, 0});
  const int64_t row = stacked;
  const int64_t column = stacked + 1;
  const auto factor = [&](int operand, int64_t first, int64_t second) {
    Ints labels = first_numbers(stacked);
    labels.insert(labels.end(), {first, second});
    return it.rank(operand) > 1 ? it.broadcast(operand, labels) : Ints{kMixed};
  };
  AxisLabels labels{std::vector<Ints>(right + 1), first_numbers(stacked)};
  labels.inputs[0] = factor(0, row, kMixed);
  labels.inputs[right] = factor(right, kMixed, column);
  if (it.rank(0) > 1) labels.output.push_back(row);
  if (it.rank(right) > 1) labels.output.push_back(column);
  return labels;
}

AxisLabels label_gemm(const Operator& it) {
  return {{int_attribute(it.node, "transA", 0) != 0 ? Ints{kMixed, 0} : Ints{0, kMixed},
           int_attribute(it.node, "transB", 0) != 0 ? Ints{1, kMixed} : Ints{kMixed, 1}, it.broadcast(2, {0, 1})},
          {0, 1}};
}

/// Letters label themselves. The axes of an ellipsis are labelled from the right, past all letters.
Ints einsum_term(const std::string& term, int64_t elided) {
  constexpr int64_t kPastLetters = 256;
  Ints labels;
  for (const char letter : term) {
    if (letter != '.') labels.push_back(static_cast<unsigned char>(letter));
    for (; letter == '.' && elided > 0; --elided) labels.push_back(kPastLetters + elided);
  }
  return labels;
}

AxisLabels label_einsum(const Operator& it) {
  std::string equation = string_attribute(it.node, "equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow);
  AxisLabels labels;
  int64_t most_elided = 0;
  std::istringstream terms(left);
  for (std::string term; std::getline(terms, term, ',');) {
    const int64_t elided = it.rank(static_cast<int>(labels.inputs.size())) - std::ssize(einsum_term(term, 0));
    labels.inputs.push_back(einsum_term(term, elided));
    most_elided = std::max(most_elided, elided);
  }
  std::string used_once = left;
  std::erase_if(used_once, [&](char letter) { return letter == ',' || std::ranges::count(left, letter) > 1; });
  std::ranges::sort(used_once);
  labels.output = einsum_term(arrow == std::string::npos ? "..." + used_once : equation.substr(arrow + 2), most_elided);
  return labels;
}

using Labeller = AxisLabels (*)(const Operator&);

std::map<std::string_view, Labeller> labellers() {
  std::map<std::string_view, Labeller> table;
  const auto add = [&](std::initializer_list<std::string_view> op_types, Labeller labeller) {
    for (const std::string_view op_type : op_types) table.emplace(op_type, labeller);
  };
  using It = const Operator&;
  add({"Cast", "Identity"}, label_pointwise);
  add({"Transpose"}, [](It it) { return AxisLabels{{it.mixing({})}, permutation_of(it.node, it.rank())}; });
  add({"Squeeze"}, label_squeeze);
  add({"Unsqueeze"}, label_unsqueeze);
  add({"Concat"}, [](It it) { return it.all_broadcast(it.mixing({it.axis(0)})); });
  add({"GatherElements", "ScatterElements"}, label_elements);
  add({"ScatterND"}, label_scatter_nd);
  add({"Split"}, [](It it) { return in_place(it.mixing({it.axis(0)})); });
  add({"Slice"}, label_slice);
  add({"Pad"}, label_pad);
  add({"Tile"}, label_tile);
  add({"Gather"}, label_gather);
  add({"OneHot"}, label_one_hot);
  add({"ReverseSequence"}, label_reverse_sequence);
  add({"Trilu"}, [](It it) { return in_place(it.mixing({-2, -1})); });
  add({"ArgMax", "ArgMin"}, [](It it) { return label_reduction(it, {it.axis(0)}); });
  add({"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
       "ReduceSum", "ReduceSumSquare"},
      [](It it) { return label_reduction(it, required(reduced_axes(it.node, it.scope))); });
  add({"CumSum"}, [](It it) { return in_place(it.mixing(it.numbers(1))); });
  add({"LpNormalization", "TopK"}, [](It it) { return in_place(it.mixing({it.axis(-1)})); });
  add({"Hardmax", "LogSoftmax", "Softmax"}, label_softmax);
  add({"LayerNormalization", "RMSNormalization"}, [](It it) { return it.all_broadcast(it.mixing_from(it.axis(-1))); });
  add({"BatchNormalization"}, label_batch_normalization);
  add({"LRN"}, [](It it) { return in_place(it.mixing({1})); });
  add({"MeanVarianceNormalization"},
      [](It it) { return in_place(it.mixing(ints_attribute(it.node, "axes").value_or(Ints{0, 2, 3}))); });
  add({"DequantizeLinear", "QuantizeLinear"}, label_quantization);
  add({"DFT"}, label_dft);
  add({"MatMul", "MatMulInteger", "QLinearMatMul"}, label_matmul);
  add({"Gemm"}, label_gemm);
  add({"Einsum"}, label_einsum);
  add({"Conv", "ConvInteger", "ConvTranspose", "DepthToSpace", "GroupNormalization", "InstanceNormalization",
       "QLinearConv", "STFT", "SpaceToDepth"},
      [](It it) { return in_place(it.mixing_from(1)); });
  // The indices that a MaxPool may give count through the whole tensor.
  add({"AveragePool", "GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "LpPool", "MaxPool"},
      [](It it) { return in_place(it.mixing_from(output_of(it.node, 1).empty() ? 2 : 0)); });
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

std::optional<int64_t> axis_labelled(int64_t label, const Ints& labels) {
  const auto found = std::ranges::find(labels, label);
  return found != labels.end() ? std::optional(found - labels.begin()) : std::nullopt;
}

}  // namespace

std::optional<AxisLink> link_of(const NodeProto& node, Scope& scope, int operand, int64_t axis) {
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

std::optional<Ints> reduced_axes(const NodeProto& node, Scope& scope) {
  const int64_t rank = scope.fact(input_of(node, 0)).rank();
  const std::optional<Ints> axes = input_of(node, 1).empty() ? ints_attribute(node, "axes").value_or(Ints())
                                                             : scope.fact(node.input(1)).fixed_content();
  if (!axes || rank < 0) return std::nullopt;
  if (axes->empty() && int_attribute(node, "noop_with_empty_axes", 0) == 0) return first_numbers(rank);
  return sorted_axes(*axes, rank);
}

std::optional<Sizes> pads_of(const NodeProto& pad, Scope& scope) {
  const int64_t rank = scope.fact(input_of(pad, 0)).rank();
  if (rank < 0) return std::nullopt;
  const std::optional<Ints> attribute = ints_attribute(pad, "pads");
  const std::optional<Sizes> given = attribute ? sizes_of(*attribute) : scope.fact(input_of(pad, 1)).content;
  const std::optional<Ints> axes =
      input_of(pad, 3).empty() ? first_numbers(rank) : scope.fact(pad.input(3)).fixed_content();
  if (!given || !axes || given->size() != 2 * axes->size()) return std::nullopt;
  Sizes pads(2 * rank, 0);
  for (size_t at = 0; at < axes->size(); ++at) {
    const int64_t axis = checked_axis((*axes)[at], rank);
    pads[axis] = (*given)[at];
    pads[axis + rank] = (*given)[at + axes->size()];
  }
  return pads;
}

}  // namespace onnx_rewrite
