#include <algorithm>
#include <map>
#include <set>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "src/scan/body.hpp"
#include "src/scan/tidy/tidy.hpp"

namespace scanify {
namespace {

using Axis = std::pair<std::string, int64_t>;  // A value, and one of its axes.
using Range = std::pair<int64_t, int64_t>;

struct Cut {
  Axis axis;
  Range range;
};

/// It gives nothing unless the node is a Slice of fixed bounds, along a single axis of known size.
std::optional<Cut> cut_of(const NodeProto& node, Scope& scope) {
  std::vector<Cut> cuts;
  for (const AxisSlice& slice : read_slice(node, scope)) {
    if (!is_known(slice.axis)) return std::nullopt;
    const Fact data = scope.fact(input_of(node, 0));
    const Size size = data.dim(slice.axis.number());
    if (slice.takes_all(size)) continue;
    const std::optional<AxisSlice::Range> range = slice.range(size);
    if (!range || slice.step != 1) return std::nullopt;
    cuts.push_back(
        {{node.input(0), checked_axis(slice.axis.number(), data.rank())}, {range->first, range->first + range->count}});
  }
  return cuts.size() == 1 && node.output_size() == 1 ? std::optional(cuts[0]) : std::nullopt;
}

/// The sizes of the ranges, or none unless they cover the axis exactly once.
Ints tile_sizes(const std::set<Range>& ranges, const Size& size) {
  Ints sizes;
  int64_t covered = 0;
  for (const auto& [start, end] : ranges) {
    if (start != covered || end <= start) return {};
    sizes.push_back(end - start);
    covered = end;
  }
  return covered == size ? sizes : Ints();
}

}  // namespace

void merge_slices(Scan& scan, NodeFactory& outer) {
  std::map<std::string, Cut> cuts;  // The key is the Slice's output.
  std::map<Axis, std::set<Range>> ranges;
  Body scope(scan, outer);
  for (const NodeProto& node : scan.body) {
    if (const std::optional<Cut> cut = cut_of(node, scope)) {
      cuts.emplace(node.output(0), *cut);
      ranges[cut->axis].insert(cut->range);
    }
  }
  std::map<Axis, Ints> tilings;
  for (const auto& [axis, found] : ranges) tilings[axis] = tile_sizes(found, scope.fact(axis.first).dim(axis.second));

  // The first Slice of an axis gives way to the Split, and the others read its outputs.
  std::map<Axis, std::vector<std::string>> splits;
  rewrite_body(scan, outer, [&](const Site& site, NodeFactory& f) -> std::optional<Values> {
    const auto found = cuts.find(output_of(site.node, 0));
    if (found == cuts.end() || tilings[found->second.axis].empty()) return std::nullopt;
    const auto& [axis, range] = found->second;
    std::vector<std::string>& parts = splits[axis];
    if (parts.empty()) {
      for (const Value& part : f.split(f.value(site.node.input(0)), axis.second, tilings[axis])) {
        parts.push_back(part.name);
      }
    }
    return Values{f.value(parts[std::distance(ranges[axis].begin(), ranges[axis].find(range))])};
  });
}

}  // namespace scanify
