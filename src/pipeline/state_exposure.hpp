#pragma once

#include "src/pipeline/job.hpp"
#include "src/scan/state/expose.hpp"
#include "src/scan/state/reversals.hpp"

namespace scanify {

/// Applies --expose-state: picks the recurrences, and collects their states and the reasons for leaving the others.
/// Without that flag it does nothing.
class StateExposure {
 public:
  explicit StateExposure(Job& job);

  /// Takes every node, in order.
  void follow(const Site& site);
  bool asks_for(const NodeProto& node) const;
  /// Returns whether it exposed any state.
  bool expose(Stateful& recurrence, const Site& site, NodeFactory& f);
  /// For a node that it asks for, but that could not be offered to `expose`.
  void leave_alone(const NodeProto& node, const std::string& reason);
  /// Adds the states to the model's inputs and outputs. Fails if there is none.
  void finish();

 private:
  Obstacle obstacle_at(const Site& site) const;
  bool takes_all() const { return job_.options.expose_state == std::vector<std::string>(); }

  Job& job_;
  Selection named_;
  Reversals reversals_;
  std::vector<ExposedState> states_;
  std::vector<std::pair<std::string, std::string>> left_alone_;  // A label and a reason.
};

}  // namespace scanify
