// The three stages that each recurrence goes through. Each applies the options, and fills in the report's entry.
#pragma once

#include "src/pipeline/job.hpp"
#include "src/pipeline/state_exposure.hpp"
#include "src/scan/int8/calibrator.hpp"
#include "src/scan/scan.hpp"

namespace scanify {

inline constexpr std::string_view kKeptByName = "--keep names it";

/// A layer, a Loop or a Scan node on its way through the stages. The node stays in the graph until the patch that the
/// factory collects takes its place.
struct Recurrence {
  const Site& site;
  Job& job;
  NodeReport& entry;
  bool is_kept;        // By --keep.
  bool exposes_state;  // --expose-state asks for it.
  std::unique_ptr<NodeFactory> factory;
  Calibrator calibrator{job.seen_rows};

  /// Drops what was built so far.
  NodeFactory& start_patch() { return *(factory = std::make_unique<NodeFactory>(site.graph, entry.name)); }
  /// A Scan that --keep names stays one.
  Form form() const { return is_kept ? Form::scan : job.form; }
  bool is_unrolled() const { return form() == Form::unroll; }
  void warn(const std::string& text) const { job.report.warn(entry.name, text); }
};

inline Outcome outcome_of(Form form) {
  if (form == Form::unroll) return Outcome::unrolled;
  return form == Form::loop ? Outcome::loop : Outcome::scan;
}

using Scans = std::vector<Scan>;

/// Starts the patch. Gives two Scans for a bidirectional layer, and none for a node that nobody reads.
OrDeclined<Scans> import_stage(Recurrence& recurrence);
/// Returns whether any transform changed the Scan.
bool transform_stage(Scan& scan, Recurrence& recurrence, StateExposure& states);
/// Once all its Scans are transformed: what the samples did for its weights.
void report_calibration(Recurrence& recurrence);
/// Writes those of the Scans that can and should be RNN, GRU or LSTM nodes, and takes them off the list. Returns
/// whether there was one.
bool emit_as_layers(Scans& scans, Recurrence& recurrence);
void emit_stage(Scan scan, Recurrence& recurrence);

}  // namespace scanify
