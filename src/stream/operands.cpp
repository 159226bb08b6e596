#include "src/stream/operands.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/stream/frozen_constants.hpp"

namespace scanify::stream {
namespace {

/// Whether a steady value is the same at each place on the axis, as far as `depth` nodes back can show.
bool repeats_along(const std::string& name, int64_t axis, Scope& scope, int depth = 8) {
  const Fact fact = scope.fact(name);
  if (fact.dim(axis) == 1 || is_zeros(name, scope)) return true;
  if (const std::optional<Tensor> constant = repeated_constant(name, scope)) return growth_along(*constant, axis) == 0;
  const NodeProto* node = scope.producer(name);
  if (node == nullptr || depth == 0) return false;
  if (is_op(*node, "ConstantOfShape")) return true;
  if (is_any_op(*node, {"Expand", "Tile"})) {
    const int64_t own = axis + scope.fact(input_of(*node, 0)).rank() - fact.rank();
    return scope.fact(input_of(*node, 0)).shape &&
           (own < 0 || repeats_along(input_of(*node, 0), own, scope, depth - 1));
  }
  for (int64_t own = 0; own < scope.fact(input_of(*node, 0)).rank(); ++own) {
    const std::optional<AxisLink> link = link_of(*node, scope, 0, own);
    if (!link || link->outputs[0] != axis) continue;
    for (int at = 0; at < node->input_size(); ++at) {
      const std::optional<int64_t> linked = link->inputs[at];
      if (linked && !repeats_along(node->input(at), *linked, scope, depth - 1)) return false;
    }
    return true;
  }
  return false;
}

/// The place of the operand whose timing the others take: the one that lags most. A repeating one fits any timing.
int slowest_operand(Visit& it, const std::vector<std::optional<int64_t>>& axes) {
  int slowest = -1;
  const auto order = [&](int at) { return std::pair(it.sequence(at)->repeats, it.sequence(at)->lead); };
  for (int at = 0; at < std::ssize(axes); ++at) {
    if (!axes[at] || it.sequence(at) == nullptr) continue;
    if (it.sequence(at)->axis != axes[at]) fail("it pairs each step with every other one");
    if (slowest < 0 || order(at) < order(slowest)) slowest = at;
  }
  if (slowest < 0) fail("it reads all steps at once");
  return slowest;
}

}  // namespace

std::optional<int64_t> growth_along(const Tensor& tensor, int64_t axis) {
  const int64_t gaps = tensor.shape().at(axis) - 1;
  if (gaps < 1 || tensor.size() == 0 || tensor.slice(axis, 0, gaps).bytes() == tensor.slice(axis, 1, gaps).bytes()) {
    return 0;
  }
  const std::vector<double> earlier = to_reals(tensor.slice(axis, 0, gaps));
  const std::vector<double> later = to_reals(tensor.slice(axis, 1, gaps));
  const double growth = later[0] - earlier[0];
  const bool is_even = std::ranges::equal(earlier, later, [&](double a, double b) { return b - a == growth; });
  if (!is_even || growth != std::round(growth) || std::abs(growth) > kMaxSteps) return std::nullopt;
  return static_cast<int64_t>(growth);
}

Sequence continued(Visit& it, int operand, const Sequence& like) {
  NodeFactory& f = it.f;
  const std::string& name = it.node.input(operand);
  const Fact fact = it.fact(operand);
  const Value first = f.slice(f.folded(name), like.axis, 0, 1);
  if (repeats_along(name, like.axis, it.flow.whole)) return repeated(it, first, like);

  const std::optional<Tensor> constant = it.flow.whole.constant(name);
  const std::optional<int64_t> growth = constant ? growth_along(*constant, like.axis) : std::nullopt;
  if (!growth || fact.dim(like.axis) == 2) {
    fail_as_ambiguous(
        fmt::format("{} has a value of its own for each of those steps (if it comes from an input, --stream that too)",
                    quote(name)));
  }
  if (constant && *growth != 0) refuse_count_from_the_end(it, name, *constant, like.axis);
  it.read_as_length();
  return mapped(it, step_numbers(it, like, fact.rank()), [&](const Value& numbers, const Size& /*steps*/) {
    return first + f.cast(numbers * f.ints({*growth}), fact.type);
  });
}

Sequences in_step(Visit& it, const std::vector<std::optional<int64_t>>& axes) {
  const int slowest = slowest_operand(it, axes);
  Sequence timing = *it.sequence(slowest);
  const Size size = it.lengths.whole_size(timing);
  const Size traced_size = it.traced_size(slowest, timing.axis);

  Sequences operands;
  for (int at = 0; at < std::ssize(axes); ++at) {
    const std::string& name = input_of(it.node, at);
    if (!axes[at] || name.empty()) continue;
    timing.axis = axes[at].value_or(0);
    const Sequence* own = it.sequence(at);
    if (own == nullptr) {
      it.require_steady(name);
      const Size own_size = it.fact(at).dim(timing.axis);
      if (own_size == 1) continue;
      if (own_size == kUnknown || own_size != traced_size) {
        fail(
            "{} does not follow the sequence's length; if it comes from an input that runs along time, --stream that "
            "too",
            quote(name));
      }
      operands[at] = continued(it, at, timing);
    } else if (it.lengths.whole_size(*own) != size) {
      fail("{} and {} differ in length", quote(name), quote(it.node.input(slowest)));
    } else if (own->outer == timing.outer && own->inner == timing.inner && own->lead >= timing.lead) {
      operands[at] = delayed(it, *own, timing.lead);
    } else if (own->repeats) {
      operands[at] = repeated(it, it.f.slice(it.f.value(own->piece), own->axis, 0, 1), timing);
    } else {
      fail("{} and {} hold time and a batch in different orders", quote(name), quote(it.node.input(slowest)));
    }
  }
  return operands;
}

std::map<int, Value> pieces_of(Visit& it, const Sequences& operands) {
  std::map<int, Value> values;
  for (const auto& [place, sequence] : operands) values[place] = it.f.value(sequence.piece);
  return values;
}

std::map<int, Value> pasts_of(Visit& it, const Sequences& operands) {
  std::map<int, Value> values;
  for (const auto& [place, sequence] : operands) values[place] = it.f.value(sequence.past);
  return values;
}

}  // namespace scanify::stream
