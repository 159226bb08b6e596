#pragma once

#include "scanify/options.hpp"
#include "src/pipeline/ledger.hpp"
#include "src/pipeline/selection.hpp"

// The steps of a conversion, in their order. Each applies the options and fills in the report; the rewrites
// themselves are in the other folders.
namespace scanify {

struct Job {
  Job(Model& model, const Options& options, Ledger& ledger)
      : editor(model), options(options), ledger(ledger), kept("--keep", options.keep, inlined) {}

  Editor editor;
  const Options& options;
  Ledger& ledger;
  Inlined inlined;
  Selection kept;
};

/// Inlines the functions that later steps must see into, and raises the opset as far as they need.
void prepare(Job& job);

void expose_states(Job& job);

/// Turns recurrent nodes and Loops into Scans.
void make_scans(Job& job);

/// Asks `unroll_scans` to unroll the Scans among the nodes, on behalf of the report's latest entry.
void mark_for_unrolling(Nodes& nodes, Job& job);
void unroll_scans(Job& job);

}  // namespace scanify
