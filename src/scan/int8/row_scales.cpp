#include "src/scan/int8/row_scales.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"

namespace scanify {
namespace {

bool is_one_row(const Fact& fact) {
  const std::optional<Sizes> other_axes = fact.step(-1).shape;
  return other_axes && product_of(*other_axes) == 1;
}

}  // namespace

bool has_a_batch_of_one(const Scan& scan) { return std::ranges::all_of(scan.states, is_one_row, &Scan::State::fact); }

ScaledRows scaled_to_unit_peaks(const Value& rows, NodeFactory& f) {
  if (is_one_row(f.fact(rows))) return {rows};
  const auto number = [&](double value) { return f.number(Type::float32, value); };
  const Value sizes = f.op("Abs", {rows});
  // The sum is never the smaller one, but only it is sure to be NaN for a row that holds NaN.
  const Value largest = f.op("Min", {f.reduce("ReduceMax", sizes, {-1}), f.reduce("ReduceSum", sizes, {-1})});
  const Value peaks = largest + number(std::numeric_limits<float>::min());
  const Value is_finite = f.op("Less", {peaks, number(INFINITY)});
  return {f.op("Where", {is_finite, rows / peaks, number(0)}), peaks};
}

bool may_be_loud(const std::string& name, const Scan& scan, Scope& body) {
  NameSet seen{""};
  for (std::vector<std::string> pending{name}; !pending.empty();) {
    const std::string next = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(next).second || body.fact(next).type == Type::boolean || body.constant(next)) continue;
    if (const auto state = std::ranges::find(scan.states, next, &Scan::State::current); state != scan.states.end()) {
      if (!is_zeros(state->initial, body) && !repeated_constant(state->initial, body)) return true;
      pending.push_back(state->next);
      continue;
    }
    const NodeProto* node = body.producer(next);
    if (node == nullptr) return true;
    if (is_any_op(*node, {"HardSigmoid", "Sigmoid", "Softmax", "Softsign", "Tanh"})) continue;
    const Elements elements = traits_of(*node).elements;
    if (elements == Elements::computed || elements == Elements::random) return true;
    pending.insert(
        pending.end(), node->input().begin(),
        only_moves_elements(*node) && node->input_size() > 0 ? node->input().begin() + 1 : node->input().end());
  }
  return false;
}

}  // namespace scanify
