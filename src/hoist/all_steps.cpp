#include "src/hoist/all_steps.hpp"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "onnx_rewrite/graph/node.hpp"

namespace scanify::hoist {

Windows Windows::narrowed(int64_t start, int64_t end, NodeFactory& f) const {
  if (start == 0 && end == length) return *this;
  const int64_t stop = end < length ? end - length : std::numeric_limits<int64_t>::max();
  return {f.slice(line, axis, start, stop), axis, end - start, hop};
}

AllSteps::AllSteps(const Scan& scan, Body& body, NodeFactory& outer)
    : body(body),
      f(outer),
      batch{outer, outer.size(outer.value(scan.inputs.at(0).whole), 0), /*prefers_unit_axes=*/true,
            /*widens_images=*/true},
      varying_(varying_names(scan)) {
  for (const Scan::ScannedTensor& input : scan.inputs) define(input.step, f.value(input.whole), RowLayout::own_axis(0));
  for (const Scan::ScannedTensor& output : scan.outputs) ++times_returned_[output.step];
  for (const Scan::State& state : scan.states) ++times_returned_[state.next];
}

std::vector<std::string> AllSteps::values_read_elsewhere(const BodyPart& part) {
  std::vector<std::string> names;
  for (const NodeProto* node : part.nodes) names.insert(names.end(), node->output().begin(), node->output().end());
  for (const Scan::State* state : part.states) names.push_back(state->current);
  const std::unordered_set<const NodeProto*> own(part.nodes.begin(), part.nodes.end());
  std::erase_if(names, [&](const std::string& name) {
    const auto is_own = [&](const NodeProto* reader) { return own.contains(reader); };
    return name.empty() || (times_returned_[name] == std::ranges::count(part.states, name, &Scan::State::next) &&
                            std::ranges::all_of(body.consumers(name), is_own));
  });
  return names;
}

bool AllSteps::has(const std::string& name) const {
  return is_shared(name) || rows_.contains(name) || windows_.contains(name);
}

const Windows* AllSteps::windows(const std::string& name) const {
  const auto found = windows_.find(name);
  return found != windows_.end() ? &found->second : nullptr;
}

Rows AllSteps::rows(const std::string& name) {
  if (is_shared(name)) return {f.value(name), {}, body.fact(name).shape.value_or(Sizes())};
  if (const Windows* stretches = rows_.contains(name) ? nullptr : windows(name)) {
    const auto& [line, axis, length, hop] = *stretches;
    if (length == hop) {
      define(name, line, RowLayout::folded(axis));
    } else {
      const Value starts = f.unsqueeze(f.count_to(batch.count) * f.ints({hop}), {1});
      define(name, f.gather(line, starts + f.count_to(f.ints({length})), axis), RowLayout::own_axis(axis));
    }
  }
  return rows_.at(name);
}

void AllSteps::define(const std::string& name, const Value& value, RowLayout layout) {
  if (layout.is_shared()) {
    add_shared(make_node("Identity", {f.name_of(value)}, name));
  } else {
    rows_[name] = {value, layout, body.fact(name).shape.value_or(Sizes())};
  }
}

void AllSteps::add_shared(const NodeProto& node) {
  for (const std::string& output : node.output()) varying_.erase(output);
  f.add(node);
}

}  // namespace scanify::hoist
