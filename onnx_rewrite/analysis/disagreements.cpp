#include "onnx_rewrite/analysis/disagreements.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <sstream>

#include "onnx_rewrite/analysis/lists.hpp"
#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/analysis/slice.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

/// A node, and what ONNX inferred for one of its outputs.
struct Inferred {
  const NodeProto& node;
  Scope& scope;
  Fact& output;

  Fact input(int index) const { return scope.fact(input_of(node, index)); }

  std::vector<double> constant(int index) const {
    const std::optional<Tensor> values = scope.constant(input_of(node, index));
    return values ? to_reals(*values) : std::vector<double>();
  }

  void forget(int64_t axis) const {
    if (output.shape) (*output.shape)[checked_axis(axis, output.rank())] = kUnknown;
  }

  void disagree_on(int64_t axis) const {
    forget(axis);
    output.runtimes_disagree = true;
  }

  void disagree_on_all() const {
    output.shape.reset();
    output.content.reset();
    output.runtimes_disagree = true;
  }
};

/// A convolution's or a pool's attributes along one axis of its data.
struct Window {
  Window(const NodeProto& node, int64_t axis) : node(node), place(axis - 2) {}

  double listed(std::string_view name, int64_t skipped = 0) const {
    return static_cast<double>(listed_int(node, name, skipped + place));
  }
  double stride() const { return std::max(listed("strides"), 1.0); }
  double dilation() const { return std::max(listed("dilations"), 1.0); }
  double extent() const { return ((listed("kernel_shape") - 1) * dilation()) + 1; }
  bool pads_to_same() const { return string_attribute(node, "auto_pad", "").starts_with("SAME"); }

  const NodeProto& node;
  int64_t place;
};

void slice(const Inferred& it) {
  for (const AxisSlice& slice : read_slice(it.node, it.scope)) {
    if (slice.runtimes_disagree() && is_known(slice.axis)) it.disagree_on(slice.axis.number());
  }
}

void pool(const Inferred& it) {
  const bool rounds_up = int_attribute(it.node, "ceil_mode", 0) != 0;
  for (int64_t axis = 2; axis < it.output.rank(); ++axis) {
    const Window window(it.node, axis);
    if (!all_known({it.input(0).dim(axis), it.output.dim(axis)})) continue;
    const auto size = static_cast<double>(it.input(0).dim(axis).number());
    // Before opset 22 ONNX counts a last window that starts past the data, and the runtime does not.
    const double last_start =
        (static_cast<double>(it.output.dim(axis).number() - 1) * window.stride()) - window.listed("pads");
    if (rounds_up && last_start >= size) it.disagree_on(axis);
    // They round a negative number of strides differently, as when the window is longer than the data.
    const double pads = window.listed("pads") + window.listed("pads", it.output.rank() - 2);
    if (window.extent() > size + pads && !window.pads_to_same()) it.disagree_on(axis);
    // The runtime pads as if there were no dilation.
    if (window.pads_to_same() && window.dilation() > 1) it.disagree_on(axis);
  }
}

/// With SAME, ONNX adds `output_padding` to the size, and the runtime takes it from the pads.
void conv_transpose(const Inferred& it) {
  // ONNX stops short at an `output_shape` that is smaller than the input.
  if (it.output.shape && it.output.rank() < it.input(0).rank()) it.disagree_on_all();
  for (int64_t axis = 2; axis < it.output.rank(); ++axis) {
    const Window window(it.node, axis);
    if (is_known(it.output.dim(axis)) && window.pads_to_same() && window.listed("output_padding") != 0) {
      it.disagree_on(axis);
    }
  }
}

/// ONNX multiplies in double and the runtime in float32, so 10 times 0.7 is 6 for one and 7 for the other.
void resize(const Inferred& it) {
  std::vector<double> scales = it.constant(it.scope.editor().opset() < 11 ? 1 : 2);
  if (const AttributeProto* listed = find_attribute(it.node, "scales")) {
    scales.assign(listed->floats().begin(), listed->floats().end());
  }
  const Ints axes = ints_attribute(it.node, "axes").value_or(Ints());
  for (int64_t at = 0; at < std::ssize(scales); ++at) {
    const int64_t axis = at < std::ssize(axes) ? axes[at] : at;
    const int64_t size = it.input(0).dim(axis).if_known().value_or(0);
    const float rounded = static_cast<float>(size) * static_cast<float>(scales[at]);
    if (std::floor(rounded) != std::floor(static_cast<double>(size) * scales[at])) it.disagree_on(axis);
  }
}

/// The default of `onesided` is 1, and ONNX's inference takes it for 0.
void stft(const Inferred& it) {
  if (find_attribute(it.node, "onesided") == nullptr) it.disagree_on(2);
}

/// The runtime does not know the inverse of a one-sided transform, and takes it for a forward one.
void dft(const Inferred& it) {
  if (int_attribute(it.node, "inverse", 0) != 0 && int_attribute(it.node, "onesided", 0) != 0) it.disagree_on_all();
}

/// An empty list of axes means none to ONNX, and all of size 1 to the runtime.
void squeeze(const Inferred& it) {
  if (it.input(1).dim(0) == 0 || ints_attribute(it.node, "axes") == Ints()) it.disagree_on_all();
}

/// The sizes that each label has in the operands. The axes of an ellipsis are labelled 0, -1, ... from the right.
std::map<int64_t, std::set<Size, Size::Order>> sizes_by_label(const Inferred& it) {
  std::string equation = string_attribute(it.node, "equation", "");
  std::erase(equation, ' ');
  std::istringstream terms(equation.substr(0, equation.find('-')));
  std::map<int64_t, std::set<Size, Size::Order>> sizes;
  int index = 0;
  for (std::string term; std::getline(terms, term, ','); ++index) {
    const Fact operand = it.input(index);
    const auto dots = static_cast<int64_t>(std::min(term.find('.'), term.size()));
    std::erase(term, '.');
    const int64_t elided = operand.rank() - std::ssize(term);
    for (int64_t at = 0; at < std::ssize(term); ++at) {
      sizes[static_cast<uint8_t>(term[at])].insert(operand.dim(at < dots ? at : at + elided));
    }
    for (int64_t at = 0; at < elided; ++at) sizes[-at].insert(operand.dim(dots + elided - 1 - at));
  }
  return sizes;
}

/// With a scalar `split`, ONNX ignores `keepdims`, and the runtime does not.
void split_to_sequence(const Inferred& it) {
  const std::optional<StepList> list = read_step_list(it.node, it.scope);
  if (list) {
    Fact item = it.input(0).step(list->axis);
    if (item.shape && list->keeps_axis) {
      item.shape->insert(item.shape->begin() + checked_axis(list->axis, item.rank() + 1), 1);
    }
    it.output.item = std::make_shared<const Fact>(item);
  }
  if (!list && it.input(1).rank() < 1 && int_attribute(it.node, "keepdims", 1) == 0) it.output.item.reset();
}

/// ONNX takes a label's size from its first use, and the runtime broadcasts.
void einsum(const Inferred& it) {
  for (const auto& [label, sizes] : sizes_by_label(it)) {
    for (int64_t axis = 0; sizes.size() > 1 && axis < it.output.rank(); ++axis) {
      const Size size = it.output.dim(axis);
      if (!sizes.contains(size)) continue;
      if (size == 1) it.disagree_on(axis);
      if (is_symbolic(size)) it.forget(axis);  // It may be 1.
    }
  }
}

using Correction = void (*)(const Inferred&);

/// Null if the inference of the node is always right.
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
  if (const Correction correct = correction_for(node)) correct({node, scope, output});
}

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
    const Window window(node, axis);
    if (!is_known(data.dim(axis)) || window.pads_to_same()) return false;
    const double end = static_cast<double>(data.dim(axis).number()) + window.listed("pads");
    const double strides = (end + window.listed("pads", data.rank() - 2) - window.extent()) / window.stride();
    if (strides < 0 || (strides != std::floor(strides) && std::ceil(strides) * window.stride() < end)) return false;
  }
  return data.shape.has_value();
}

}  // namespace onnx_rewrite
