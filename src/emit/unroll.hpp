#pragma once

#include "src/scan/scan.hpp"

namespace scanify {

/// Writes out the steps of Scans one after another, up to kMaxAddedNodes for all of them.
class Unroller {
 public:
  /// Says which flag helps, if the number of steps is unknown or too great.
  Obstacle obstacle(const Scan& scan, Scope& scope) const;
  /// The Scan must have no obstacle.
  void emit(const Scan& scan, NodeFactory& factory);

 private:
  int64_t nodes_left_ = kMaxAddedNodes;
};

Declined too_many_steps(int64_t steps);

}  // namespace scanify
