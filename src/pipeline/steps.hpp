#pragma once

#include "scanify/options.hpp"
#include "src/pipeline/ledger.hpp"
#include "src/pipeline/selection.hpp"

// The steps of a conversion, in their order. Each applies the options and fills in the report; the rewrites
// themselves are in the other folders.
namespace scanify {

struct Job {
  Job(Model& model, Dims dims, const Options& options, Ledger& ledger)
      : editor(model), dims(std::move(dims)), options(options), ledger(ledger), kept("--keep", options.keep, inlined) {}

  bool fixes_sizes() const { return !options.dims.empty() || !options.shapes.empty(); }

  Editor editor;
  Dims dims;  // Those that --dim and --shape have fixed in the inputs.
  const Options& options;
  Ledger& ledger;
  Inlined inlined;
  Selection kept;
};

/// Inlines the functions that later steps must see into, raises the opset as far as they need, and mends the declared
/// shapes.
void prepare(Job& job);

void expose_states(Job& job);

/// Turns recurrent nodes and Loops into Scans.
void make_scans(Job& job);

/// Reports the nodes of which pruning has left nothing.
void report_removed(Job& job);

void unroll_scans(Job& job);

}  // namespace scanify
