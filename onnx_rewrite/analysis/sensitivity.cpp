#include "onnx_rewrite/analysis/sensitivity.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

/// An error of 1e-7 is negligible beside a number of this size.
constexpr double kOrdinarySize = 1e-2;
/// Under a root, a number is ordinary from here up, since this is the usual epsilon of a normalization.
constexpr double kOrdinarySizeUnderARoot = 0.99e-5;
/// A factor from here up makes that error show.
constexpr double kLargeFactor = 1e3;

/// One kind of error: the nodes that magnify it, and the values through which it gets there.
class ErrorPaths {
 public:
  void magnifies(const std::string& value) { magnified_.push_back(value); }
  void passes(const std::string& from, const std::string& to) { sources_.emplace(to, from); }

  void passes_through(const NodeProto& node) {
    for (const std::string& input : node.input()) {
      for (const std::string& output : node.output()) passes(input, output);
    }
  }

  /// Into a branch or a body, from one step to the next, and out again.
  void passes_through(const NodeProto& node, const GraphProto& inner) {
    const int condition = is_op(node, "Loop") ? 1 : 0;
    const int64_t states_end = inner.input_size() - int_attribute(node, "num_scan_inputs", 0);
    for (int at = 0; at < inner.input_size(); ++at) passes(input_of(node, at), inner.input(at).name());
    for (int at = condition; at < inner.output_size(); ++at) {
      passes(inner.output(at).name(), output_of(node, at - condition));
      if (at + condition < std::min<int64_t>(states_end, inner.input_size())) {
        passes(inner.output(at).name(), inner.input(at + condition).name());
      }
    }
  }

  NameSet sensitive_values() const {
    NameSet found;
    for (std::vector<std::string> pending = magnified_; !pending.empty();) {
      const std::string name = std::move(pending.back());
      pending.pop_back();
      if (name.empty() || !found.insert(name).second) continue;
      for (auto [source, end] = sources_.equal_range(name); source != end; ++source) pending.push_back(source->second);
    }
    return found;
  }

 private:
  std::vector<std::string> magnified_;
  std::unordered_multimap<std::string, std::string> sources_;
};

/// The least element of a constant. It gives nothing for any other value.
std::optional<double> least_of(const std::string& name, Scope& scope) {
  const std::optional<Tensor> constant = scope.constant(name);
  return constant && constant->size() > 0 ? std::optional(std::ranges::min(to_reals(*constant))) : std::nullopt;
}

/// Whether the node adds at least `floor` to its data, or limits the data to that from below.
bool lifts_to(const NodeProto* node, double floor, Scope& scope) {
  if (node == nullptr || !is_any_op(*node, {"Add", "Clip", "Max"})) return false;
  return least_of(input_of(*node, 0), scope) >= floor || least_of(input_of(*node, 1), scope) >= floor ||
         float_attribute(*node, "min", 0) >= floor;
}

bool computes_place_by_place(const NodeProto& node) {
  const Elements elements = traits_of(node).elements;
  return only_moves_elements(node) || elements == Elements::joined || elements == Elements::pointwise;
}

bool sums_or_picks(const NodeProto& node) {
  return node.op_type().starts_with("Reduce") || node.op_type().ends_with("Pool") ||
         is_any_op(node, {"CumSum", "Pad", "Resize"});
}

bool has_a_threshold(const NodeProto& node) {
  return is_any_op(node, {"Ceil", "Equal", "Floor", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Mod", "Round",
                          "Sign"}) ||
         (is_op(node, "Cast") && !is_floating(static_cast<Type>(int_attribute(node, "to", 0))));
}

void follow_rounding(const NodeProto& node, ErrorPaths& paths) {
  // Behind these, and behind a product, the last digits differ from runtime to runtime anyway.
  if (is_any_op(node, {"Erf", "Gelu", "Sigmoid", "Softplus", "Tanh"})) return;
  if (has_a_threshold(node)) {
    for (const std::string& input : node.input()) paths.magnifies(input);
  } else if (computes_place_by_place(node) || sums_or_picks(node)) {
    paths.passes_through(node);
  }
}

/// Whether tiny operands give a tiny result, which then has their error.
bool keeps_tiny_values_tiny(const NodeProto& node, Scope& scope) {
  if (is_any_op(node, {"Conv", "Gemm", "MatMul"})) {
    // Weights of both signs lose as many digits by cancelling. Those of a filter bank are all positive.
    return least_of(input_of(node, 0), scope).value_or(0) >= 0 && least_of(input_of(node, 1), scope).value_or(0) >= 0;
  }
  if (is_any_op(node, {"Cos", "Exp", "HardSigmoid", "Sigmoid", "Softplus"})) return false;
  if (is_op(node, "Sub") && least_of(input_of(node, 0), scope) >= kOrdinarySize) return false;
  return (computes_place_by_place(node) || sums_or_picks(node)) && !lifts_to(&node, kOrdinarySize, scope);
}

bool scales_up_by_far(const NodeProto& node, Scope& scope) {
  for (int at = 0; at < node.input_size() && is_any_op(node, {"Conv", "Div", "Gemm", "MatMul", "Mul"}); ++at) {
    const std::optional<Tensor> constant = scope.constant(node.input(at));
    const auto is_large = [divides = is_op(node, "Div") && at == 1](double number) {
      return std::abs(divides ? 1 / number : number) >= kLargeFactor;
    };
    if (constant && std::ranges::any_of(to_reals(*constant), is_large)) return true;
  }
  return false;
}

/// Whether the value is no constant, and nothing keeps it away from zero.
bool may_be_tiny(const std::string& name, Scope& scope) {
  const NodeProto* node = scope.producer(name);
  if (node != nullptr && is_op(*node, "Sqrt")) {
    return !lifts_to(scope.producer(input_of(*node, 0)), kOrdinarySizeUnderARoot, scope);
  }
  return !scope.constant(name) && !lifts_to(node, kOrdinarySize, scope);
}

bool compares_with_nearly_zero(const NodeProto& node, Scope& scope) {
  return is_any_op(node, {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}) &&
         std::ranges::any_of(node.input(), [&](const std::string& name) {
           return std::abs(least_of(name, scope).value_or(1)) < kOrdinarySize;
         });
}

void follow_absolute_error(const NodeProto& node, Scope& scope, ErrorPaths& paths) {
  const std::string& data = input_of(node, 0);
  const bool is_root = is_op(node, "Sqrt") || (is_op(node, "Pow") && !(least_of(input_of(node, 1), scope) >= 1));
  if (is_root && lifts_to(scope.producer(data), kOrdinarySizeUnderARoot, scope)) return;
  if (is_root || is_any_op(node, {"Log", "LpNormalization", "Reciprocal", "ReduceLogSum", "Sign"})) {
    paths.magnifies(data);
  }
  if (is_op(node, "Div")) paths.magnifies(input_of(node, 1));
  if (is_op(node, "Div") && may_be_tiny(input_of(node, 1), scope)) paths.magnifies(data);
  if (scales_up_by_far(node, scope) || compares_with_nearly_zero(node, scope)) {
    for (const std::string& input : node.input()) paths.magnifies(input);
  }
  if (keeps_tiny_values_tiny(node, scope)) paths.passes_through(node);
}

void follow_errors(const GraphProto& graph, Scope& scope, ErrorPaths& rounding, ErrorPaths& absolute) {
  for (const NodeProto& node : graph.node()) {
    follow_rounding(node, rounding);
    follow_absolute_error(node, scope, absolute);
    for (const GraphProto* inner : subgraphs(node)) {
      rounding.passes_through(node, *inner);
      absolute.passes_through(node, *inner);
      Scope inner_scope(scope, *inner, {});
      follow_errors(*inner, inner_scope, rounding, absolute);
    }
  }
}

}  // namespace

SensitiveValues find_sensitive_values(Editor& editor) {
  ErrorPaths rounding;
  ErrorPaths absolute;
  Scope scope(editor);
  follow_errors(editor.graph(), scope, rounding, absolute);
  return {rounding.sensitive_values(), absolute.sensitive_values()};
}

}  // namespace onnx_rewrite
