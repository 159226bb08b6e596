// The three steps that convert one recurrence: import makes Scans of it, transform changes those, and emit writes them
// out.

#pragma once

#include <memory>

#include "src/emit/unroll.hpp"
#include "src/pipeline/stages.hpp"
#include "src/scan/int8/calibrator.hpp"

namespace scanify {

/// A layer, a Loop or a Scan node on its way through those steps. The node stays in the graph until the patch that the
/// factory collects takes its place.
struct NodeConversion {
  const Site& site;
  Recurrence& row;
  const Destination& destination;
  Unroller& unroller;  // It keeps count for the whole model.
  Warnings& warnings;
  std::unique_ptr<NodeFactory> factory;

  const Plan& plan() const { return destination.plan; }
  /// Drops what was built so far.
  NodeFactory& start_patch() { return *(factory = std::make_unique<NodeFactory>(site.graph, row.label)); }
  void warn(const std::string& text) const { warnings.add(row.label, text); }
};

inline Outcome outcome_of(Form form) {
  if (form == Form::unroll) return Outcome::unrolled;
  return form == Form::loop ? Outcome::loop : Outcome::scan;
}

using Scans = std::vector<Scan>;

/// Starts the patch. Gives two Scans for a bidirectional layer, and none for a node that nobody reads.
OrDeclined<Scans> import_node(NodeConversion& conversion);

/// Returns whether any transform changed a Scan. `seen_rows` is null unless the weights are calibrated.
bool transform_scans(Scans& scans, const SeenRowsByMatrix* seen_rows, NodeConversion& conversion);

/// Where the target gains by it, takes out of each Scan's loop what need not be in it. That may leave no Scan, or more
/// than before. Returns whether any node left a loop, or a loop was split.
bool hoist_from_loops(Scans& scans, NodeConversion& conversion);

/// Writes those of the Scans that can and should be RNN, GRU or LSTM nodes, and takes them off the list.
void emit_as_layers(Scans& scans, NodeConversion& conversion);
void emit_in_planned_form(Scan scan, NodeConversion& conversion);

}  // namespace scanify
