#include "src/stream/frozen_constants.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify::stream {
namespace {

/// Numbers up to this one are everywhere, whatever the length.
constexpr double kLargestOrdinaryNumber = 4;
/// The smallest share that is looked for is the length over this.
constexpr int64_t kMostParts = 8;

bool is_close(double a, double b) { return std::abs(a - b) < 1e-3 * std::min(b, 10.0); }

/// Whether the number is the length over a small whole number, exactly or rounded either way.
bool is_a_share(double number, int64_t length) {
  return number > kLargestOrdinaryNumber && std::ranges::any_of(first_numbers(kMostParts), [&](int64_t index) {
           const double share = static_cast<double>(length) / static_cast<double>(index + 1);
           return is_close(number, share) || is_close(number, std::floor(share)) || is_close(number, std::ceil(share));
         });
}

/// Whether the node pads by this many steps, or has a kernel that reaches so far.
bool spans(const NodeProto& node, int64_t count, Scope& scope) {
  if (is_op(node, "Pad")) return std::ranges::count(pads_of(node, scope).value_or(Sizes()), count) > 0;
  if (is_op(node, "Concat")) {
    return std::ranges::any_of(node.input(), [&](const std::string& name) {
      return scope.constant(name) && scope.fact(name).dim(int_attribute(node, "axis", 0)) == count;
    });
  }
  const bool has_weights = is_any_op(node, {"Conv", "ConvTranspose"});
  if (!has_weights && !node.op_type().ends_with("Pool")) return false;
  const Ints pads = ints_attribute(node, "pads").value_or(Ints());
  return std::ranges::count(pads, count) > 0 ||
         std::ranges::any_of(first_numbers(scope.fact(input_of(node, 0)).rank() - 2), [&](int64_t at) {
           const Size taps =
               has_weights ? scope.fact(input_of(node, 1)).dim(2 + at) : listed_int(node, "kernel_shape", at);
           const Size reach = (taps - 1) * std::max<int64_t>(listed_int(node, "dilations", at), 1);
           return reach == count || reach + 1 - listed_int(node, "strides", at) == count;
         });
}

/// A constant of one number, by which a node scales.
struct Factor {
  double number;  // Above 1.
  bool divides;
};

/// Of the node, and of those in its subgraphs.
std::vector<Factor> factors_of(const NodeProto& node, Scope& scope) {
  std::vector<Factor> factors;
  for (const GraphProto* body : subgraphs(node)) {
    Scope inside(scope, *body, std::vector<Fact>(body->input_size()));
    for (const NodeProto& inner : body->node()) {
      std::ranges::copy(factors_of(inner, inside), std::back_inserter(factors));
    }
  }
  for (int at = 0; at < node.input_size() && is_any_op(node, {"Div", "Mul"}); ++at) {
    const std::optional<Tensor> constant = scope.constant(node.input(at));
    if (!constant || constant->size() == 0 || constant->size() > kMaxFilledElements) continue;
    const auto [least, most] = std::ranges::minmax(to_reals(*constant));
    const double size = std::abs(least);
    if (least != most || size == 0 || size == 1) continue;
    factors.push_back({std::max(size, 1 / size), (size > 1) == (is_op(node, "Div") && at == 1)});
  }
  return factors;
}

/// A share counts only as a divisor, since factors such as the 20 of `20 * log10(x)` are common.
bool may_follow_from(double length, const Factor& factor) {
  const double number = factor.number;
  if (number <= kLargestOrdinaryNumber) return false;
  const bool is_the_root = is_close(number, std::sqrt(length)) && !is_close(number, std::round(number));
  if (is_the_root || is_close(number, length)) return true;
  return factor.divides && (is_a_share(number, static_cast<int64_t>(length)) || is_close(number, length - 1) ||
                            is_close(number, length + 1) || is_close(number, 2 * length));
}

[[noreturn]] void refuse_factor(const Factor& factor, int64_t steps) {
  fail_as_ambiguous(fmt::format("its factor of {:g} may follow from the {} steps", factor.number, steps));
}

}  // namespace

void refuse_share_of_the_steps(Visit& it, int64_t count, int64_t length) {
  const auto number = static_cast<double>(count);
  if (!is_a_share(number, length) && !is_a_share(number, it.flow.frozen_length)) return;
  const auto explains_it = [&](const NodeProto& node) { return spans(node, count, it.flow.whole); };
  if (std::ranges::any_of(it.f.editor().graph().node(), explains_it)) return;
  fail_as_ambiguous(fmt::format("its {} may be a share of the {}", counted(count, "step"), length));
}

void refuse_frozen_factors(Visit& it) {
  if (!it.flow.traced || it.flow.keeps_factors) return;
  const int64_t length = it.flow.frozen_length;
  for (const Factor& factor : factors_of(it.node, it.flow.whole)) {
    if (may_follow_from(static_cast<double>(length), factor)) refuse_factor(factor, length);
  }
}

void refuse_frozen_counts(Visit& it, int64_t traced_steps) {
  const auto steps = static_cast<double>(traced_steps);
  for (const Factor& factor : factors_of(it.node, it.flow.whole)) {
    const double number = factor.number;
    const bool is_multiple = number >= steps / 2 && is_close(number, std::round(number / steps) * steps);
    if (is_multiple || is_close(number, steps - 1) || is_close(number, steps + 1) ||
        is_close(number, std::sqrt(steps)) || is_a_share(number, traced_steps) ||
        is_a_share(number, it.flow.frozen_length)) {
      refuse_factor(factor, traced_steps);
    }
  }
  const auto may_be_time = [&](const Size& size) { return size == traced_steps || size == it.flow.frozen_length; };
  if (is_any_op(it.node, {"Expand", "Tile"}) &&
      std::ranges::any_of(it.fact(1).content.value_or(Sizes()), may_be_time)) {
    fail_as_ambiguous("it may repeat a value of the whole sequence for each step");
  }
}

void refuse_count_from_the_end(Visit& it, const std::string& name, const Tensor& table, int64_t axis) {
  const int64_t length = table.shape()[axis];
  const std::vector<double> firsts = to_reals(table.slice(axis, 0, 1));
  const std::vector<double> seconds = to_reals(table.slice(axis, 1, 1));
  const auto starts_by_itself = [&](double first, double second) {
    const double steps_from_zero = first / (second - first);
    const bool ends_near_zero = std::abs(steps_from_zero + static_cast<double>(length)) <= 1;
    return !ends_near_zero && !is_a_share(std::abs(steps_from_zero), length) &&
           !is_a_share(std::abs(steps_from_zero), it.flow.frozen_length) && steps_from_zero >= -kLargestOrdinaryNumber;
  };
  if (std::ranges::equal(firsts, seconds, starts_by_itself)) return;
  fail_as_ambiguous(fmt::format("{} counts the steps from a number that may follow from that length", quote(name)));
}

}  // namespace scanify::stream
