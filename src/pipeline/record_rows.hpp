#pragma once

#include "src/progress.hpp"
#include "src/runtime/feeds.hpp"
#include "src/scan/int8/seen_rows.hpp"

namespace scanify {

struct RecordedRows {
  SeenRowsByMatrix rows;
  std::vector<std::string> warnings;
};

/// Runs an 8-bit model on the feeder's samples, and records what each of its matrices is multiplied by.
RecordedRows record_rows(Model model, const Feeder& feeder, const Progress& progress);

}  // namespace scanify
