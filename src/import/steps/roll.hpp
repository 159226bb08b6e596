// Rolls unrolled steps back up. It numbers the graph's values by what they compute (onnx_rewrite/expressions/), finds
// the runs of steps among them (search.hpp), and writes those as Scans and as nodes for all steps (run_writer.hpp).

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/scan/scan.hpp"

namespace scanify::steps {

/// One run of steps that the main graph has written out.
struct FoundRun {
  std::string label;  // Such as "steps_2". Its Scan node gets this name.
  int64_t steps = 0;
  bool is_backward = false;
  bool reads_a_sequence = false;
  bool reads_another_run = false;
  Sizes sizes_in_a_step;  // Each size that a value of a step has on some axis.

  bool has_a_scan = false;  // Otherwise the steps stay, or are all computed at once.
  Obstacle obstacle;        // It is set if the steps stay as they are.
};

struct Request {
  /// Whether a run should take its first step in, even if it then has other states than the cell and does not fuse.
  bool covers_first_step = false;
  /// Says why a run should stay as it is. `scan` is null if all its steps are computed at once, and otherwise reads the
  /// values of `outer`.
  std::function<Obstacle(const FoundRun& run, const Scan* scan, Graph& graph, NodeFactory& outer)> why_not;
};

/// Whether `roll` would find a run. The model stays as it is.
bool has_runs(Editor& editor);

/// Replaces the runs of the main graph. If it replaces none, the model stays as it is. The opset must be 9 or later.
std::vector<FoundRun> roll(Editor& editor, const Request& request);

}  // namespace scanify::steps
