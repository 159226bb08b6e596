// Numbers that may have been computed from the traced length.

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/operators/pad.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "src/dynamic/rules.hpp"

namespace scanify::dynamic {
namespace {

/// Numbers up to this one are everywhere, whatever the length.
constexpr double kLargestOrdinaryNumber = 4;
/// The smallest fraction that is looked for is the length divided by this.
constexpr int64_t kMostParts = 8;

bool is_close(double a, double b) { return std::abs(a - b) < 1e-3 * std::min(b, 10.0); }

/// Whether the node pads by this many steps, or has a kernel that reaches so far.
bool spans(const NodeProto& node, int64_t count, Scope& scope) {
  if (is_op(node, "Pad")) return std::ranges::count(pads_of(node, scope).value_or(Sizes()), count) > 0;
  if (is_op(node, "Concat")) {
    return std::ranges::any_of(node.input(), [&](const std::string& name) {
      return scope.constant(name) && scope.fact(name).dim(int_attribute(node, "axis", 0)) == count;
    });
  }
  for (int64_t axis = 2; has_window(node) && axis < scope.fact(input_of(node, 0)).rank(); ++axis) {
    const Window window = read_window(node, axis, scope);
    const Sizes reaches{window.pad_before, window.pad_after, window.extent() - 1, window.extent() - window.stride};
    if (std::ranges::count(reaches, count) > 0) return true;
  }
  return false;
}

/// It gives nothing unless all the constant's elements are one number.
std::optional<double> only_number_in(const std::optional<Tensor>& constant) {
  if (!constant || constant->size() == 0 || constant->size() > kMaxFilledElements) return std::nullopt;
  const auto [least, most] = std::ranges::minmax(to_reals(*constant));
  return least == most ? std::optional(least) : std::nullopt;
}

/// A constant of one number, by which a node scales.
struct Factor {
  double number;  // Above 1.
  bool divides;
};

/// Lists the factors of the node, and of the nodes in its subgraphs.
std::vector<Factor> factors_of(const NodeProto& node, Scope& scope) {
  std::vector<Factor> factors;
  for (const GraphProto* body : subgraphs(node)) {
    Scope inside(scope, *body, std::vector<Fact>(body->input_size()));
    for (const NodeProto& inner : body->node()) {
      std::ranges::copy(factors_of(inner, inside), std::back_inserter(factors));
    }
  }
  for (int at = 0; at < node.input_size() && is_any_op(node, {"Div", "Mul"}); ++at) {
    const double size = std::abs(only_number_in(scope.constant(node.input(at))).value_or(0));
    if (size == 0 || size == 1) continue;
    factors.push_back({std::max(size, 1 / size), (size > 1) == (is_op(node, "Div") && at == 1)});
  }
  return factors;
}

bool is_the_logarithm(double length, const Factor& factor) {
  return length > kLargestOrdinaryNumber && std::abs(factor.number - std::log(length)) < 1e-5;
}

/// A fraction of the length counts only as a divisor, since factors such as the 20 of `20 * log10(x)` are common.
bool may_follow_from(double length, const Factor& factor) {
  const double number = factor.number;
  if (is_the_logarithm(length, factor)) return true;
  if (number <= kLargestOrdinaryNumber) return false;
  const bool is_the_root = is_close(number, std::sqrt(length)) && !is_close(number, std::round(number));
  if (is_the_root || is_close(number, length)) return true;
  return factor.divides && (is_a_fraction_of(static_cast<int64_t>(length), number) || is_close(number, length - 1) ||
                            is_close(number, length + 1) || is_close(number, 2 * length));
}

[[noreturn]] void refuse_factor(const Factor& factor, int64_t steps) {
  fail_as_ambiguous(fmt::format("its factor of {}{:g} may follow from the {} steps", factor.divides ? "1/" : "",
                                factor.number, steps));
}

/// A model may take its length as a feature, or add it to something.
void refuse_length_as_a_term(const TracedNode& op, int64_t steps) {
  const auto length = static_cast<double>(steps);
  if (length <= kLargestOrdinaryNumber || !is_any_op(op.node, {"Add", "Concat", "Sub"})) return;
  for (const std::string& input : op.node.input()) {
    const std::optional<Tensor> term = repeated_constant(input, op.scope);
    if (term && is_floating(term->type()) && only_number_in(term) == length) {
      fail_as_ambiguous(fmt::format("its constant {} may be the number of steps", steps));
    }
  }
}

}  // namespace

bool is_a_fraction_of(int64_t length, double number) {
  return number > kLargestOrdinaryNumber && std::ranges::any_of(first_numbers(kMostParts), [&](int64_t index) {
           const double part = static_cast<double>(length) / static_cast<double>(index + 1);
           return is_close(number, part) || is_close(number, std::floor(part)) || is_close(number, std::ceil(part));
         });
}

void refuse_fraction_of_the_steps(TracedNode& op, int64_t count, int64_t size) {
  const auto number = static_cast<double>(count);
  if (!is_a_fraction_of(size, number) && !is_a_fraction_of(op.trace.length, number)) return;
  const auto explains_it = [&](const NodeProto& node) { return spans(node, count, op.scope); };
  if (std::ranges::any_of(op.f.editor().graph().node(), explains_it)) return;
  fail_as_ambiguous(fmt::format("its {} may be a fraction of the {}", counted(count, "step"), size));
}

void refuse_traced_factors(TracedNode& op) {
  refuse_length_as_a_term(op, op.trace.length);
  for (const Factor& factor : factors_of(op.node, op.scope)) {
    if (may_follow_from(static_cast<double>(op.trace.length), factor)) refuse_factor(factor, op.trace.length);
  }
}

void refuse_traced_counts(TracedNode& op, int64_t traced_steps) {
  for (const int64_t length : {traced_steps, op.trace.length}) refuse_length_as_a_term(op, length);
  const auto steps = static_cast<double>(traced_steps);
  for (const Factor& factor : factors_of(op.node, op.scope)) {
    const double number = factor.number;
    const bool is_multiple = number >= steps / 2 && is_close(number, std::round(number / steps) * steps);
    if (is_multiple || is_close(number, steps - 1) || is_close(number, steps + 1) ||
        is_close(number, std::sqrt(steps)) || is_the_logarithm(steps, factor) ||
        is_a_fraction_of(traced_steps, number) || is_a_fraction_of(op.trace.length, number)) {
      refuse_factor(factor, traced_steps);
    }
  }
}

/// An adaptive pool, or one over all steps, is exported with a kernel that follows from the traced length.
void refuse_traced_kernel(TracedNode& op) {
  constexpr int64_t kFewWindows = 8;
  for (const DynamicAxis& data : op.dynamic_axes(0)) {
    if (data.axis < 2 || is_op(op.node, "ConvTranspose")) continue;
    const Window window = read_window(op.node, data.axis, op.scope);
    data.require_even_growth(window.stride);
    const int64_t plain_size = data.growth.if_known().value_or(0) * op.trace.length / op.trace.growth;
    const auto same_padding = [&](int64_t size) {
      return std::max<int64_t>(
          window.extent().if_known().value_or(0) - ((size + window.stride - 1) % window.stride) - 1, 0);
    };
    const int64_t size = data.size.if_known().value_or(0);
    if (pads_to_same(op.node) && same_padding(size) != same_padding(size - (plain_size % window.stride))) {
      fail_as_ambiguous("its auto_pad gives other pads there than at a multiple of its stride");
    }

    const int64_t windows = op.result().dim(data.axis).if_known().value_or(kPastTheEnd);
    if (window.extent() != 1 && windows == 1) fail_as_ambiguous("its kernel may be meant to span all steps");
    const bool may_be_adaptive =
        windows <= window.stride || (windows <= kFewWindows && window.stride > kFewWindows / 2);
    if (op.node.op_type().ends_with("Pool") && may_be_adaptive) {
      fail_as_ambiguous(fmt::format("its stride of {} may be a fraction of that length", window.stride));
    }
  }
}

}  // namespace scanify::dynamic
