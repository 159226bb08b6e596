#pragma once

#include "src/calibrate/probes.hpp"
#include "src/calibrate/sample_calls.hpp"
#include "src/scan/int8/seen_rows.hpp"

namespace scanify {

struct RecordedRows {
  SeenRowsByMatrix rows;
  std::vector<std::string> warnings;
};

/// Runs the model on the samples, and sums up what each of its matrices is multiplied by.
RecordedRows record_rows(const ProbedModel& probed, SampleCalls calls);

}  // namespace scanify
