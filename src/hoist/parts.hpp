// Cuts a Scan's body into the parts that must run step by step together.

#pragma once

#include "src/scan/body.hpp"

namespace scanify::hoist {

/// A single node, a single state, or all that lie on a common cycle through states.
struct BodyPart {
  std::vector<const NodeProto*> nodes;  // They are in the body's order.
  std::vector<const Scan::State*> states;
  bool may_change_shapes = false;  // One of its states may have another shape at each step.
};

/// Each part comes after those that it reads. A value that cannot be stacked, as one whose shape may differ from step
/// to step, is in one part with its readers.
std::vector<BodyPart> parts_of_body(const Scan& scan, Body& body);

}  // namespace scanify::hoist
