// Picks the recurrences that --expose-state asks for. The rewrite itself is in src/state/.

#include "src/advice/flags.hpp"
#include "src/pipeline/stages.hpp"
#include "src/state/expose.hpp"
#include "src/state/reversals.hpp"

namespace scanify {
namespace {

ExposedNode left_alone(Declined reason) { return {.obstacles = {std::move(reason)}}; }

ExposedNode try_to_expose(const Site& site, const Recurrence& row, const Reversals& reversals) {
  if (is_op(site.node, "Loop")) return left_alone(decline("it is a Loop: {}", row.reason));
  if (!site.location.empty()) return left_alone(decline("it is nested in {}", printable(site.location)));
  if (reversals.reach(site.node)) {
    return left_alone(
        decline("what it reads was reversed; if that was not in time, give --expose-state={}", for_a_shell(row.label)));
  }
  try {
    return expose_states(site);
  } catch (const InputError& error) {
    return left_alone({error.what()});
  }
}

}  // namespace

Exposure expose_recurrent_states(Editor& editor, const std::vector<std::string>& names, RecurrenceTable& table,
                                 Warnings& warnings) {
  table.require_all_found("--expose-state", names);
  Exposure exposure;
  std::vector<std::pair<std::string, std::string>> reasons;  // Each has the label of its node.
  Reversals reversals(editor.graph());
  rewrite_nodes(editor, [&](const Site& site) -> std::optional<Patch> {
    if (names.empty()) reversals.follow(site);
    const Recurrence* row = table.find(site.node);
    if (row == nullptr || !(names.empty() || row->is_named_in(names))) return std::nullopt;
    ExposedNode exposed = try_to_expose(site, *row, reversals);
    for (const Declined& obstacle : exposed.obstacles) reasons.emplace_back(row->label, obstacle.reason);
    std::ranges::move(exposed.states, std::back_inserter(exposure.states));
    if (exposed.has_all_states_carried) exposure.with_all_states_carried.insert(row->label);
    return std::move(exposed.patch);
  });

  if (exposure.states.empty()) {
    std::string lines;
    for (const auto& [label, reason] : reasons) lines += fmt::format("\n  {}: {}", quote(label), reason);
    fail("there is no state to expose:{}",
         lines.empty() ? " no RNN, GRU, LSTM, Scan or Loop was found; unrolled steps need --roll" : lines);
  }
  for (const auto& [label, reason] : reasons) warnings.add(label, "not exposed, because " + reason);
  for (const CarriedState& state : exposure.states) add_to_signature(state, editor.model());
  return exposure;
}

}  // namespace scanify
