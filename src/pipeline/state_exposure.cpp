#include "src/pipeline/state_exposure.hpp"

#include "onnx_rewrite/graph/node.hpp"

#include "onnx_rewrite/graph/operators.hpp"
#include "src/pipeline/describe.hpp"

#include <algorithm>
#include <ranges>

namespace scanify {

namespace {

/// Whether the value is one of the model's inputs, at most rearranged.
bool is_fed(std::string name, Scope& scope) {
  for (const NodeProto* node = nullptr; (node = scope.producer(name)) != nullptr; name = input_of(*node, 0)) {
    if (!only_moves_elements(*node)) return false;
  }
  return !name.empty() && !scope.constant(name);
}

}  // namespace

StateExposure::StateExposure(Job& job)
    : job_(job),
      named_("--expose-state", job.options.expose_state.value_or(std::vector<std::string>()), job.inlined),
      reversals_(job.editor.graph()) {}

void StateExposure::follow(const Site& site) {
  if (takes_all()) reversals_.follow(site);
}

bool StateExposure::asks_for(const NodeProto& node) const { return takes_all() || named_.contains(node); }

void StateExposure::leave_alone(const NodeProto& node, const std::string& reason) {
  const std::pair entry(label_of(node), reason);
  if (asks_for(node) && (left_alone_.empty() || left_alone_.back() != entry)) left_alone_.push_back(entry);
}

Obstacle StateExposure::obstacle_at(const Site& site) const {
  if (!site.location.empty()) return decline("it is nested in {}", printable(site.location));
  if (reversals_.reach(site.node)) {
    return decline("what it reads was reversed; if that was not in time, name it in --expose-state=NODE");
  }
  return std::nullopt;
}

bool StateExposure::expose(Stateful& recurrence, const Site& site, NodeFactory& f) {
  if (!asks_for(site.node)) return false;
  if (const Obstacle obstacle = obstacle_at(site)) {
    leave_alone(site.node, obstacle->reason);
    return false;
  }
  const std::string label = label_of(site.node);
  const size_t before = states_.size();
  for (const OrDeclined<ExposedState>& state : expose_states(recurrence, label, f)) {
    if (!state) {
      leave_alone(site.node, state.declined().reason);
      continue;
    }
    states_.push_back(*state);
    site.graph.assume(state->input.name(), f.scope().fact(state->input.name()));  // For the nodes that follow.
    job_.report.draft().states.push_back(describe(*state, label));
  }
  const auto is_carried = [&](const OuterState& state) {
    return is_fed(state.start, f.scope()) ||
           std::ranges::count(states_ | std::views::drop(before), state.name, &ExposedState::name) > 0;
  };
  if (std::ranges::all_of(recurrence.outer_states(), is_carried)) job_.with_all_states_carried.insert(label);
  if (states_.size() > before) job_.with_exposed_state.insert(label);
  return states_.size() > before;
}

void StateExposure::finish() {
  if (!job_.options.expose_state) return;
  named_.require_all_found(job_.report.draft().nodes);
  if (states_.empty()) {
    std::string reasons;
    for (const auto& [label, reason] : left_alone_) reasons += fmt::format("\n  {}: {}", quote(label), reason);
    fail("there is no state to expose:{}", reasons.empty() ? " no RNN, GRU, LSTM, Scan or Loop was found" : reasons);
  }
  for (const auto& [label, reason] : left_alone_) job_.report.warn(label, "not exposed, because " + reason);
  for (const ExposedState& state : states_) add_to_signature(state, job_.editor.model());
}

}  // namespace scanify
