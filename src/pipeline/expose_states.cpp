#include "onnx_rewrite/graph/node.hpp"
#include "src/import/layer/layer.hpp"
#include "src/pipeline/steps.hpp"
#include "src/state/expose.hpp"
#include "src/state/reversals.hpp"

namespace scanify {

namespace {

/// The labels of the nodes that were passed over, each with the reason.
using LeftAlone = std::vector<std::pair<std::string, std::string>>;

[[noreturn]] void fail_for_none(const LeftAlone& left_alone) {
  std::string reasons;
  for (const auto& [label, reason] : left_alone) reasons += fmt::format("\n  {}: {}", quote(label), reason);
  fail("there is no state to expose:{}", reasons.empty() ? " no RNN, GRU or LSTM node was found" : reasons);
}

/// A dual-path model has layers that run across the frequencies of a frame. Those must start afresh with each piece.
void warn_of_other_axes(const BySize<std::string>& by_length, Ledger& ledger) {
  if (by_length.size() < 2) return;
  ledger.warn(
      fmt::format("{} and {} may run along different axes; if so, give --expose-state=NODE,... only the nodes that run "
                  "along the one you cut",
                  quote(by_length.begin()->second), quote(by_length.rbegin()->second)));
}

}  // namespace

void expose_states(Job& job) {
  if (!job.options.expose_state) return;
  const bool takes_all = job.options.expose_state->empty();
  Selection named("--expose-state", *job.options.expose_state, job.inlined);
  Reversals reversals(job.editor.graph());
  std::vector<ExposedState> states;
  LeftAlone left_alone;
  BySize<std::string> by_length;  // The first exposed node of each.

  rewrite_nodes(job.editor, [&](const Site& site) -> std::optional<Nodes> {
    reversals.follow(site);
    if (!is_recurrent(site.node) || !(named.contains(site.node) || takes_all)) return std::nullopt;
    const std::string label = label_of(site.node);
    if (takes_all && reversals.reach(input_of(site.node, 0))) {
      left_alone.emplace_back(label,
                              "what it reads was reversed; if that was not in time, name it in --expose-state=NODE");
      return std::nullopt;
    }
    Exposure exposure = expose_state(site);
    for (const std::string& reason : exposure.reasons) left_alone.emplace_back(label, reason);
    for (const ExposedState& state : exposure.states) {
      job.ledger.draft().states.push_back(
          {label, state.name, state.input.name(), state.output.name(), state.start.has_value()});
      states.push_back(state);
      by_length.emplace(exposure.length, label);
    }
    return exposure.states.empty() ? std::nullopt : std::optional(std::move(exposure.nodes));
  });
  named.require_all_found();

  if (states.empty()) fail_for_none(left_alone);
  for (const auto& [label, reason] : left_alone) job.ledger.warn(label, "not exposed, because " + reason);
  if (takes_all) warn_of_other_axes(by_length, job.ledger);
  for (const ExposedState& state : states) add_to_signature(state, job.editor.model());
}

}  // namespace scanify
