#include "onnx_rewrite/graph/node.hpp"
#include "src/pipeline/steps.hpp"
#include "src/recurrent/layer.hpp"
#include "src/state/expose.hpp"

namespace scanify {

void expose_states(Job& job) {
  if (!job.options.expose_state) return;
  const std::vector<std::string>& names = *job.options.expose_state;
  Selection named("--expose-state", names, job.inlined);
  std::vector<ExposedState> states;
  std::vector<std::pair<std::string, std::string>> left_alone;  // A label, and why.

  rewrite_nodes(job.editor, [&](const Site& site) -> std::optional<Nodes> {
    if (!is_recurrent(site.node) || !(named.contains(site.node) || names.empty())) return std::nullopt;
    const std::string label = label_of(site.node);
    Exposure exposure = expose_state(site);
    for (const std::string& reason : exposure.reasons) left_alone.emplace_back(label, reason);
    for (const ExposedState& state : exposure.states) {
      job.ledger.draft().states.push_back(
          {label, state.name, state.input.name(), state.output.name(), state.start.has_value()});
      states.push_back(state);
    }
    return exposure.states.empty() ? std::nullopt : std::optional(std::move(exposure.nodes));
  });
  named.require_all_found();

  if (states.empty()) {
    std::string reasons;
    for (const auto& [label, reason] : left_alone) reasons += cat("\n  ", quote(label), ": ", reason);
    fail("there is no state to expose:", reasons.empty() ? " no RNN, GRU or LSTM node was found" : reasons);
  }
  for (const auto& [label, reason] : left_alone) job.ledger.warn(label, "not exposed, because " + reason);
  for (const ExposedState& state : states) add_to_signature(state, job.editor.model());
}

}  // namespace scanify
