#include "src/fixed/ranges.hpp"

#include <ranges>

#include "src/fixed/masks.hpp"
#include "src/fixed/needs.hpp"
#include "src/fixed/operands.hpp"

namespace scanify::fixed {
namespace {

/// The next recording is louder somewhere. Sixteen bits can spare two for that. Eight get only a margin that shrinks
/// as the samples grow, since few samples miss the extremes even of their own kind.
constexpr double kRoomAtSixteenBits = 4;

/// The copies of one value in unrolled steps. They share a range, which is then seen in many more samples.
struct Copies {
  std::vector<std::string> names;
  Range seen;
  int64_t calls = 0;
  Need need;
  bool is_a_kept_sum = false;
  bool keeps_growing = false;

  bool is_a_cell() const {
    return is_a_kept_sum && need.is_carried && !need.range.is_empty() && std::isfinite(need.range.magnitude());
  }
};

Range range_of(const Copies& copies, const Format& format, double cell_limit) {
  Range bounds = copies.need.is_carried ? Range() : copies.need.range;
  if (copies.is_a_cell()) bounds = Range::around_zero(std::max(cell_limit, copies.need.range.magnitude()));
  Range range = copies.seen.clipped_to(bounds);
  if (format.bits() == 16) {
    range.high = kRoomAtSixteenBits * range.magnitude();
    range.low = -range.high;
  } else {
    const double room = 1 + (2 / std::sqrt(std::max<int64_t>(copies.calls, 4)));
    range.low *= room;
    range.high *= room;
  }
  return range.clipped_to(bounds);
}

std::unordered_map<std::string, Copies> copies_by_key(Graph& graph, const Observations& observations,
                                                      const Repetition& repetition, const Needs& needs,
                                                      const NameSet& masked) {
  NameSet kept_sums;
  for (const std::string& sum : std::views::values(needs.sums_by_product)) kept_sums.insert(sum);
  std::unordered_map<std::string, Copies> by_key;
  for (const auto& [name, seen] : observations.values) {
    const NodeProto* node = graph.producer(name);
    const auto need = needs.by_value.find(name);
    if (node == nullptr && (need == needs.by_value.end() || !need->second.is_computed_with)) continue;
    // A product may have lost the name of its step, and its weights tell it as well.
    const std::optional<Product> product = node != nullptr ? read_product(*node, graph) : std::nullopt;
    Copies& copies = by_key[product ? product->key + input_of(*node, 2) : repetition.key_of(name)];
    copies.names.push_back(name);
    copies.seen.include(masked.contains(name) ? seen.unmasked() : seen.range());
    copies.calls += seen.calls();
    if (need != needs.by_value.end()) copies.need.include(need->second);
    copies.is_a_kept_sum = copies.is_a_kept_sum || kept_sums.contains(name);
    copies.keeps_growing = copies.keeps_growing || seen.keeps_growing();
  }
  return by_key;
}

/// Widens the range of a value by that of another. Returns whether that changed it.
bool widen(RangesByValue& ranges, const std::string& name, const std::string& source, Scope& scope) {
  const std::optional<Tensor> constant = scope.constant(source);
  if (!is_activation(name, scope) || (!constant && !ranges.contains(source))) return false;
  const Range more = ranges.contains(source) ? ranges.at(source) : Range::of(required(constant));
  const auto [entry, is_new] = ranges.try_emplace(name);
  const Range before = entry->second;
  entry->second.include(more);
  return is_new || entry->second != before;
}

/// A node that moves elements keeps their range, and so rounds nothing. A state has one range, going in and coming out.
void spread_over_moves(RangesByValue& ranges, Graph& graph, const Carried& states) {
  std::vector<std::pair<std::string, std::string>> moves;  // Each leads to its first value from its second.
  for (const NodeProto& node : graph.editor().graph().node()) {
    for (const std::string& operand : moved_operands(node, graph)) {
      for (const std::string& output : node.output()) moves.emplace_back(output, operand);
    }
  }
  for (const auto& [output, input] : states) moves.insert(moves.end(), {{input, output}, {output, input}});
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const auto& [name, source] : moves) has_changed = widen(ranges, name, source, graph) || has_changed;
  }
}

/// Lists the values that the masks reach. The constants among those get the range of what is not hidden.
NameSet values_with(const std::vector<Mask>& masks, Scope& scope, RangesByValue& ranges) {
  NameSet values;
  for (const Mask& mask : masks) {
    for (const std::string& name : std::views::keys(mask.factors)) {
      values.insert(name);
      if (const std::optional<Tensor> constant = scope.constant(name)) {
        SeenValues seen;
        seen.add(*constant, 0);
        ranges[name] = seen.unmasked();
      }
    }
  }
  return values;
}

Ranges ranges_for(const Needs& needs, const std::vector<Mask>& masks, Graph& graph, const Observations& observations,
                  const Repetition& repetition, const Format& format, double cell_limit) {
  Ranges ranges{.cell_limit = cell_limit};
  const NameSet masked = values_with(masks, graph, ranges.by_value);
  NameSet cells;
  NameSet growing;
  for (const auto& [key, copies] : copies_by_key(graph, observations, repetition, needs, masked)) {
    const Range range = range_of(copies, format, cell_limit);
    for (const std::string& name : copies.names) ranges.by_value[name] = range;
    if (copies.is_a_cell()) {
      cells.insert(copies.names.begin(), copies.names.end());
      ranges.largest_cell = std::max(ranges.largest_cell, copies.seen.magnitude());
    } else if (copies.keeps_growing && !repetition.states.empty() &&
               (copies.need.is_carried || std::isinf(copies.need.range.magnitude()))) {
      growing.insert(copies.names.begin(), copies.names.end());
    }
  }
  for (const std::string& input : std::views::values(repetition.states)) {
    // A start is known exactly, and needs no room.
    if (ranges.by_value.contains(input)) ranges.by_value[input] = observations.values.at(input).range();
  }
  // On the cell's own grid, what an open gate keeps is not rounded again.
  for (const auto& [product, sum] : needs.sums_by_product) {
    if (!cells.contains(sum)) continue;
    ranges.by_value[product] = ranges.by_value.at(sum);
    growing.erase(product);
  }
  for (const NodeProto& node : graph.editor().graph().node()) {
    const std::string& result = output_of(node, 0);
    if (growing.contains(result)) ranges.growing.push_back(result);
    if (is_a_table(node)) {
      ranges.by_value[result] = is_op(node, "Tanh") ? format.range_of_tanh() : format.range_of_sigmoid();
    }
  }
  spread_over_moves(ranges.by_value, graph, repetition.states);
  if (masks.empty()) return ranges;
  const RangesByValue unmasked = ranges.by_value;
  for (const Mask& mask : masks) make_room_for(mask, 2 * saturation_of_sigmoid(format), unmasked, ranges.by_value);
  spread_over_moves(ranges.by_value, graph, repetition.states);
  return ranges;
}

}  // namespace

Ranges choose_ranges(Graph& graph, const Observations& observations, const Repetition& repetition, const Format& format,
                     double cell_limit) {
  const std::vector<Mask> masks = find_masks(graph, observations, repetition.states);
  const auto knowing = [&](const RangesByValue& known) {
    return ranges_for(find_needs(graph, repetition, format, known), masks, graph, observations, repetition, format,
                      cell_limit);
  };
  // The first round gives the ranges of the terms, from which the second narrows the partial sums.
  return knowing(knowing({}).by_value);
}

}  // namespace scanify::fixed
