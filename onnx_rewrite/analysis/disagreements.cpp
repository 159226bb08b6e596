#include "onnx_rewrite/analysis/disagreements.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "onnx_rewrite/analysis/lists.hpp"
#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/operators/einsum.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

void forget(Fact& output, int64_t axis) {
  if (output.shape) (*output.shape)[checked_axis(axis, output.rank())] = kUnknown;
}

void disagree_on(Fact& output, int64_t axis) {
  forget(output, axis);
  output.runtimes_disagree = true;
}

void disagree_on_all(Fact& output) {
  output.shape.reset();
  output.content.reset();
  output.runtimes_disagree = true;
}

void slice(const NodeView& op, Fact& output) {
  for (const AxisSlice& slice : read_slice(op.node, op.scope)) {
    if (slice.runtimes_disagree() && is_known(slice.axis)) disagree_on(output, slice.axis.number());
  }
}

void pool(const NodeView& op, Fact& output) {
  const bool rounds_up = int_attribute(op.node, "ceil_mode", 0) != 0;
  for (int64_t axis = 2; axis < output.rank(); ++axis) {
    const Window window = read_window(op.node, axis);
    const Size size = op.input(0).dim(axis);
    if (!all_known({size, output.dim(axis)})) continue;
    // Before opset 22 ONNX counts a last window that starts past the data, and the runtime does not.
    const Size last_start = ((output.dim(axis) - 1) * window.stride) - window.pad_before;
    const bool starts_past_the_data = rounds_up && !((size - last_start).if_known() > 0);
    // They round a negative number of strides differently, as when the window is longer than the data.
    const bool is_too_long = !((size + window.pad_before + window.pad_after - window.extent()).if_known() >= 0);
    // For SAME the runtime pads as if there were no dilation.
    if (starts_past_the_data || (pads_to_same(op.node) ? window.dilation > 1 : is_too_long)) disagree_on(output, axis);
  }
}

/// With SAME, ONNX adds `output_padding` to the size, and the runtime takes it from the pads.
void conv_transpose(const NodeView& op, Fact& output) {
  // ONNX stops short at an `output_shape` that is smaller than the input.
  if (output.shape && output.rank() < op.input(0).rank()) disagree_on_all(output);
  for (int64_t axis = 2; axis < output.rank(); ++axis) {
    if (is_known(output.dim(axis)) && pads_to_same(op.node) && read_window(op.node, axis).output_padding != 0) {
      disagree_on(output, axis);
    }
  }
}

/// ONNX multiplies in double and the runtime in float32, so 10 times 0.7 is 6 for one and 7 for the other.
void resize(const NodeView& op, Fact& output) {
  const std::optional<Tensor> operand = op.constant(op.scope.editor().opset() < 11 ? 1 : 2);
  std::vector<double> scales = operand ? to_reals(*operand) : std::vector<double>();
  if (const AttributeProto* listed = find_attribute(op.node, "scales")) {
    scales.assign(listed->floats().begin(), listed->floats().end());
  }
  const Ints axes = ints_attribute(op.node, "axes").value_or(Ints());
  for (int64_t at = 0; at < std::ssize(scales); ++at) {
    const int64_t axis = at < std::ssize(axes) ? axes[at] : at;
    const int64_t size = op.input(0).dim(axis).if_known().value_or(0);
    const float rounded = static_cast<float>(size) * static_cast<float>(scales[at]);
    if (std::floor(rounded) != std::floor(static_cast<double>(size) * scales[at])) disagree_on(output, axis);
  }
}

/// The default of `onesided` is 1, and ONNX's inference takes it for 0.
void stft(const NodeView& op, Fact& output) {
  if (find_attribute(op.node, "onesided") == nullptr) disagree_on(output, 2);
}

/// The runtime does not know the inverse of a one-sided transform, and takes it for a forward one.
void dft(const NodeView& op, Fact& output) {
  if (int_attribute(op.node, "inverse", 0) != 0 && int_attribute(op.node, "onesided", 0) != 0) disagree_on_all(output);
}

/// An empty list of axes means none to ONNX, and all of size 1 to the runtime.
void squeeze(const NodeView& op, Fact& output) {
  if (op.input(1).dim(0) == 0 || ints_attribute(op.node, "axes") == Ints()) disagree_on_all(output);
}

/// With a scalar `split`, ONNX ignores `keepdims`, and the runtime does not.
void split_to_sequence(const NodeView& op, Fact& output) {
  const std::optional<StepList> list = read_step_list(op.node, op.scope);
  if (list) {
    Fact item = op.input(0).step(list->axis);
    if (item.shape && list->keeps_axis) {
      item.shape->insert(item.shape->begin() + checked_axis(list->axis, item.rank() + 1), 1);
    }
    output.item = std::make_shared<const Fact>(item);
  }
  if (!list && op.input(1).rank() < 1 && int_attribute(op.node, "keepdims", 1) == 0) output.item.reset();
}

/// ONNX takes a label's size from its first use, and the runtime broadcasts.
void einsum(const NodeView& op, Fact& output) {
  if (!output.shape) return;
  std::map<char, std::set<Size, Size::Order>> sizes_by_label;
  for (int operand = 0; const std::string& term : read_einsum(op).inputs) {
    for (int64_t axis = 0; axis < std::ssize(term); ++axis) {
      sizes_by_label[term[axis]].insert(op.input(operand).dim(axis));
    }
    ++operand;
  }
  for (const auto& [label, sizes] : sizes_by_label) {
    for (int64_t axis = 0; sizes.size() > 1 && axis < output.rank(); ++axis) {
      const Size size = output.dim(axis);
      if (!sizes.contains(size)) continue;
      if (size == 1) disagree_on(output, axis);
      if (is_symbolic(size)) forget(output, axis);  // It may be 1.
    }
  }
}

using Correction = void (*)(const NodeView&, Fact&);

/// It is null if the inference of the node is always right.
Correction correction_for(const NodeProto& node) {
  static const std::map<std::string, Correction> rules = {{"AveragePool", pool},
                                                          {"ConvTranspose", conv_transpose},
                                                          {"DFT", dft},
                                                          {"Einsum", einsum},
                                                          {"LpPool", pool},
                                                          {"MaxPool", pool},
                                                          {"Resize", resize},
                                                          {"STFT", stft},
                                                          {"Slice", slice},
                                                          {"Squeeze", squeeze},
                                                          {"SplitToSequence", split_to_sequence},
                                                          {"Upsample", resize}};
  const auto rule = rules.find(node.op_type());
  return rule != rules.end() && is_standard_domain(node.domain()) ? rule->second : nullptr;
}

}  // namespace

void forget_sizes_that_runtimes_disagree_on(const NodeProto& node, Scope& scope, Fact& output) {
  if (const Correction correct = correction_for(node)) correct({node, scope}, output);
}

bool may_be_inferred_wrongly(const NodeProto& node) { return correction_for(node) != nullptr; }

bool runtimes_disagree_on(const NodeProto& node, Scope& scope) {
  if (correction_for(node) == nullptr || !scope.fact(output_of(node, 0)).runtimes_disagree) return false;
  std::vector<Fact> inputs;
  for (const std::string& input : node.input()) inputs.push_back(scope.fact(input));
  std::vector<Fact> outputs = infer_by_schema(node, inputs, scope);
  if (outputs.empty()) return false;
  forget_sizes_that_runtimes_disagree_on(node, scope, outputs[0]);
  return outputs[0].runtimes_disagree;
}

bool rounds_up_in_vain(const NodeProto& node, Scope& scope) {
  if (correction_for(node) != pool || int_attribute(node, "ceil_mode", 0) == 0) return false;
  const Fact data = scope.fact(input_of(node, 0));
  for (int64_t axis = 2; axis < data.rank(); ++axis) {
    const Window window = read_window(node, axis);
    const Size end = data.dim(axis) + window.pad_before;
    const std::optional<int64_t> room = (end + window.pad_after - window.extent()).if_known();
    if (!room || *room < 0 || pads_to_same(node)) return false;
    const int64_t rest = *room % window.stride;
    if (rest != 0 && end.number() - (*room - rest) > window.stride) return false;
  }
  return data.shape.has_value();
}

}  // namespace onnx_rewrite
