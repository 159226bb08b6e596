// A Loop iterates over a tensor if it reads step t of it at its own step t.
#pragma once

#include <map>

#include "src/import/loop/counters.hpp"

namespace scanify {

struct StepRead {
  std::string whole;
  int64_t axis = 0;
  bool keeps_axis = false;  // The step has it, with size 1.
};

/// The key is the value that holds the step.
using StepReads = std::map<std::string, StepRead>;

/// The Gathers from a tensor, and the SequenceAts from a list of a tensor's steps. Declines if there is none.
OrDeclined<StepReads> find_step_reads(const Scan& scan, const Counters& counters, Scope& body);

/// Makes the tensors the Scan's first inputs, and removes the nodes that read their steps.
void step_reads_to_inputs(const StepReads& step_reads, Scan& scan, NodeFactory& outer);

}  // namespace scanify
