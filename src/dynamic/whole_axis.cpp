// Nodes that work on all steps at once. A stream has none of them, and a model that is only freed may have any.

#include <algorithm>

#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/einsum.hpp"
#include "src/dynamic/rules.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify::dynamic {
namespace {

/// A count up to this one is everywhere, whatever the length.
constexpr int64_t kLargestOrdinaryCount = 3;

/// The axes of a node's operands that run against each other, such as the two that a product sums over.
using MatchedAxes = std::vector<std::pair<int, int64_t>>;

std::vector<MatchedAxes> matched_axes_of_einsum(const TracedNode& op) {
  std::map<char, MatchedAxes> by_letter;
  for (int operand = 0; const std::string& term : read_einsum(op).inputs) {
    for (int64_t axis = 0; axis < std::ssize(term); ++axis) by_letter[term[axis]].emplace_back(operand, axis);
    ++operand;
  }
  std::vector<MatchedAxes> all;
  for (const auto& [letter, axes] : by_letter) all.push_back(axes);
  return all;
}

std::vector<MatchedAxes> matched_axes(const TracedNode& op) {
  const auto flag = [&](const char* name) -> int64_t { return int_attribute(op.node, name, 0) != 0 ? 1 : 0; };
  if (is_op(op.node, "Gemm")) return {{{0, 1 - flag("transA")}, {1, flag("transB")}}};
  if (is_any_op(op.node, {"MatMul", "MatMulInteger"})) return {{{0, -1}, {1, op.rank(1) > 1 ? -2 : 0}}};
  if (is_op(op.node, "Einsum")) return matched_axes_of_einsum(op);
  std::vector<MatchedAxes> all;
  for (int64_t axis = -1; is_any_op(op.node, {"LayerNormalization", "RMSNormalization"}) && axis >= -op.rank(1);
       --axis) {
    all.push_back({{0, axis}, {1, axis}});
  }
  return all;
}

void refuse_weights_along_the_length(const TracedNode& op) {
  const auto refuse = [](const DynamicAxis& axis) {
    fail(
        "its weights fit only the size that was traced, on axis {} of what it reads; export the model at the size that "
        "you need",
        axis.axis);
  };
  const bool has_channels = is_any_op(op.node, {"BatchNormalization", "Conv", "ConvInteger", "ConvTranspose",
                                                "GroupNormalization", "InstanceNormalization", "QLinearConv"});
  if (const std::optional<DynamicAxis> features =
          has_channels || is_layer(op.node) ? op.dynamic_axis(0, has_channels ? 1 : 2) : std::nullopt) {
    refuse(*features);
  }
  for (const MatchedAxes& matched : matched_axes(op)) {
    const bool has_a_fixed_one = std::ranges::any_of(matched, [&](const auto& each) {
      const Fact operand = op.trace.longer.fact(input_of(op.current(), each.first));
      return op.input(each.first).dim(each.second) != 1 &&
             operand.dim(each.second) == op.input(each.first).dim(each.second);
    });
    for (const auto& [operand, axis] : matched) {
      if (const std::optional<DynamicAxis> dynamic = op.dynamic_axis(operand, axis); dynamic && has_a_fixed_one) {
        refuse(*dynamic);
      }
    }
  }
}

/// Whether the operator may rightly give a result that lacks a dynamic axis of its operand.
bool may_sum_up(const TracedNode& op) {
  const std::string& op_type = op.node.op_type();
  if (is_op(op.node, "TopK")) return op.input(1).only_element().if_known() <= kLargestOrdinaryCount;
  if (is_any_op(op.node, {"GatherElements", "GatherND"})) return !op.constant(1);
  return op_type.starts_with("Reduce") || op_type.starts_with("Global") || is_layer(op.node) ||
         only_reshapes(op.node) || !subgraphs(op.node).empty() ||
         is_any_op(op.node, {"ArgMax", "ArgMin", "Einsum", "Gather", "Gemm", "MatMul", "MatMulInteger", "Slice"});
}

/// Whether constant indices point at single steps, which may be meant as the last ones.
bool has_fixed_places_in_time(const TracedNode& op) {
  if (!op.constant(1) || op.current().input(1) != op.node.input(1)) return false;
  if (is_any_op(op.node, {"GatherElements", "ScatterElements"})) return op.dynamic_axis(0, op.axis(0)).has_value();
  const int64_t depth = is_any_op(op.node, {"GatherND", "ScatterND"}) ? op.input(1).dim(-1).if_known().value_or(0) : 0;
  return std::ranges::any_of(op.dynamic_axes(0), [&](const DynamicAxis& each) { return each.axis < depth; });
}

}  // namespace

void refuse_what_binds_the_length(TracedNode& op) {
  if (is_any_op(op.node, {"Shape", "Size"})) return;
  const bool keeps_shape = op.node.input_size() == 1 && (traits_of(op.node).elements == Elements::pointwise ||
                                                         is_any_op(op.node, {"Cast", "Identity"}));
  for_each_read(op.node, [&](const std::string& name) {
    if (keeps_shape || !op.trace.with_steps.contains(name) || !op.trace.dynamic_axes(name).empty()) return;
    fail_as_ambiguous(fmt::format("the shape of {}, which it reads, cannot be worked out", quote(name)));
  });
  refuse_weights_along_the_length(op);
  if (has_fixed_places_in_time(op)) fail_as_ambiguous("the steps that its indices pick may count from either end");
  if (is_op(op.node, "Split") && op.dynamic_axis(0, op.axis(0)) && (input_of(op.node, 1).empty() || op.fixed_list(1))) {
    fail_as_ambiguous("the number or the sizes of its parts may follow from that length");
  }
  if (is_op(op.node, "Loop") && op.fixed_list(0)) {
    fail_as_ambiguous("its fixed number of steps may follow from that length");
  }

  const std::string& result = output_of(op.node, 0);
  const bool is_result_known = op.result().shape && op.result().shape == op.trace.longer.fact(result).shape;
  const size_t left = op.trace.dynamic_axes(result).size();
  if ((is_result_known || left > 0) && left < op.dynamic_axes(0).size() && !may_sum_up(op)) {
    fail_as_ambiguous("the fixed size of its result may follow from that length");
  }
}

void refuse_traced_number_of_steps(TracedNode& op, int64_t length) {
  if (length <= kLargestOrdinaryCount) return;
  bool has_as_many = is_op(op.node, "Loop") && op.fixed_list(0) == Sizes{length};
  if (is_op(op.node, "Scan")) {
    has_as_many = scan_length(op.node, op.scope) == length && scan_length(op.current(), op.trace.longer) == length;
  }
  if (is_op(op.node, "Concat")) {
    const int64_t axis = int_attribute(op.node, "axis", 0);
    has_as_many = op.result().dim(axis) == length && op.trace.longer.fact(output_of(op.node, 0)).dim(axis) == length &&
                  op.input(op.node.input_size() - 1).dim(axis) == 1;
  }
  if (has_as_many) fail_as_ambiguous(fmt::format("its {} steps may be meant to follow that length", length));
}

}  // namespace scanify::dynamic
