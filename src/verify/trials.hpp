#pragma once

#include "scanify/report.hpp"
#include "src/runtime/feeds.hpp"
#include "src/runtime/session.hpp"
#include "src/verify/run.hpp"
#include "src/verify/streamed.hpp"

namespace scanify {

/// Two models in ONNX Runtime, and what they gave.
struct Trials {
  Optimization optimization = Optimization::all;  // The highest level at which the original runs.
  std::unique_ptr<Session> expected;
  std::unique_ptr<Session> actual;
  std::vector<Run> runs;
  int runs_with_finite_values = 0;  // They come first. In the others the original gave nothing finite.
  std::vector<std::string> notes;
};

struct TrialModels {
  const Model& untouched;  // The original, as it came.
  const Model& expected;
  const Model& actual;
  const PieceFeeder* pieces = nullptr;  // If `actual` is streamed.
};

/// Runs both on inputs of several sizes. `states` are those that only `actual` exposes. Fails if the original runs on
/// none, or if only the original runs.
Trials run_trials(const TrialModels& models, const Feeder& feeder, const std::vector<StateReport>& states);

}  // namespace scanify
