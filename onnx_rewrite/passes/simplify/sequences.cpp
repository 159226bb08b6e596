// PyTorch writes `chunk`, `split` and `unbind` as a sequence, and reads the parts from that.

#include <algorithm>
#include <numeric>

#include "onnx_rewrite/analysis/lists.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"

namespace onnx_rewrite {
namespace {

/// It gives nothing if there is no such place among `count`.
std::optional<int64_t> place_among(int64_t place, int64_t count) {
  return -count <= place && place < count ? std::optional(checked_axis(place, count)) : std::nullopt;
}

/// Where a part of a SplitToSequence starts and ends along its axis.
std::optional<std::pair<int64_t, int64_t>> bounds_of_part(const NodeProto& maker, int64_t given, Scope& scope) {
  const Fact split = scope.fact(input_of(maker, 1));
  const Ints sizes = split.fixed_content().value_or(Ints());
  const int64_t whole = scope.fact(input_of(maker, 0)).dim(int_attribute(maker, "axis", 0)).if_known().value_or(0);
  const auto fits = [&](int64_t size) { return 0 < size && size <= whole; };
  if (sizes.empty() || !std::ranges::all_of(sizes, fits) || int_attribute(maker, "keepdims", 1) == 0) {
    return std::nullopt;
  }
  const bool is_even = split.rank() == 0;
  const std::optional<int64_t> place = place_among(given, is_even ? ((whole - 1) / sizes[0]) + 1 : std::ssize(sizes));
  if (!place) return std::nullopt;
  const int64_t start =
      is_even ? *place * sizes[0] : std::accumulate(sizes.begin(), sizes.begin() + *place, int64_t{0});
  return std::pair(start, std::min(start + sizes[is_even ? 0 : *place], whole));
}

std::optional<Patch> join_known_items(const Site& site) {
  const std::vector<std::string> items =
      items_of_list(input_of(site.node, 0), site.graph).value_or(std::vector<std::string>());
  if (items.empty()) return std::nullopt;
  const int64_t axis = int_attribute(site.node, "axis", 0);
  const bool stacks = int_attribute(site.node, "new_axis", 0) != 0;
  return replaced_by(site, [&](NodeFactory& f) {
    Values parts;
    for (const std::string& item : items) parts.push_back(stacks ? f.unsqueeze(f.value(item), {axis}) : f.value(item));
    return f.concat(parts, axis);
  });
}

}  // namespace

std::optional<Patch> bypass_sequence(const Site& site) {
  Graph& graph = site.graph;
  if (is_op(site.node, "ConcatFromSequence")) return join_known_items(site);
  const NodeProto* maker = is_op(site.node, "SequenceAt") ? graph.producer(input_of(site.node, 0)) : nullptr;
  const Size given = maker != nullptr ? graph.fact(input_of(site.node, 1)).only_element() : kUnknown;
  if (maker == nullptr || !is_known(given)) return std::nullopt;
  if (const auto items = items_of_list(input_of(site.node, 0), graph)) {
    const std::optional<int64_t> place = place_among(given.number(), std::ssize(*items));
    return place ? std::optional(replaced_by_name(site, items->at(*place))) : std::nullopt;
  }
  if (const std::optional<StepList> list = read_step_list(*maker, graph)) {
    return replaced_by(site, [&](NodeFactory& f) {
      const Value index = f.ints({given.number()});
      return f.gather(f.value(list->whole), list->keeps_axis ? index : f.squeeze(index, 0), list->axis);
    });
  }
  const auto bounds = is_op(*maker, "SplitToSequence") ? bounds_of_part(*maker, given.number(), graph) : std::nullopt;
  if (!bounds) return std::nullopt;
  return replaced_by(site, [&](NodeFactory& f) {
    return f.slice(f.value(maker->input(0)), int_attribute(*maker, "axis", 0), bounds->first, bounds->second);
  });
}

}  // namespace onnx_rewrite
