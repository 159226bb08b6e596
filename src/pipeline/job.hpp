// The steps of a conversion, and what they share. Each applies the options and fills in the report; the rewrites
// themselves are in the other folders.
#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "scanify/options.hpp"
#include "src/emit/unroll.hpp"
#include "src/pipeline/selection.hpp"
#include "src/report/builder.hpp"

namespace scanify {

/// The location and the label of a node.
using NodeAddress = std::pair<std::string, std::string>;

/// The number of steps of each layer and Scan, if value_info is right. A wrong one makes the unrolled model fail
/// loudly, which does not hold for any other declared size.
using DeclaredLengths = std::map<NodeAddress, int64_t>;

struct Job {
  Job(Model& model, Dims dims, const Options& options, ReportBuilder& report)
      : editor(model), dims(std::move(dims)), options(options), report(report), kept("--keep", options.keep, inlined) {}

  bool fixes_sizes() const { return !options.dims.empty() || !options.shapes.empty(); }
  bool unrolls() const { return options.to == Form::unroll; }
  bool quantizes() const { return options.quantize != Quantize::none; }
  /// Before opset 9 a Scan had a batch axis, and is left alone. Only unrolling, which must remove every Scan, fails on
  /// it.
  bool may_change_existing_scans() const {
    return unrolls() || ((quantizes() || options.expose_state) && input_opset >= 9);
  }

  Editor editor;
  int input_opset = editor.opset();
  Dims dims;  // Those that --dim and --shape have fixed in the inputs.
  const Options& options;
  ReportBuilder& report;
  Inlined inlined;
  Selection kept;
  Unroller unroller;
  DeclaredLengths declared_lengths;

  /// Without --loops: the entry that each Loop would get with it.
  std::map<NodeAddress, NodeReport> entries_with_loops;
  /// The indices in the report of the recurrences that were replaced by a patch.
  std::set<size_t> replaced_entries;
  /// From the original label of an emitted node to that index.
  std::multimap<std::string, size_t> entries_by_new_node;
  bool has_replaced_nodes = false;
  bool has_invalid_node = false;
};

/// Inlines the functions that later steps must see into, raises the opset as far as they need, and corrects the
/// declared shapes.
void prepare(Job& job);

/// Finds the declared lengths, and refuses nested Scans that would pass the limit on nodes. The inner ones are unrolled
/// first, so the Unroller would meet that limit only after most of the work.
void plan_unrolling(Job& job);

/// Imports each recurrence, transforms its Scans, and emits them.
void convert_recurrences(Job& job);

/// Reports the nodes of which pruning has left nothing.
void report_removed(Job& job);

/// Warns of each flag that found nothing to act on.
void report_idle_flags(Job& job);

}  // namespace scanify
