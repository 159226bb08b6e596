#pragma once

#include "src/verify/run/chunk_feeder.hpp"

namespace scanify {

/// Two models, and inputs that fit both.
struct ModelPair {
  /// `conversion` is null for any two models. Fails on options that do not fit.
  ModelPair(Model first_model, Model second_model, const CompareOptions& given, const ConversionDetails* conversion);

  std::optional<ChunkFeeder> chunks;  // If the second model is streamed.
  CompareOptions options;             // Their sizes are those of a whole sequence.
  Model expected;                     // Both have the values of --set as defaults.
  Model actual;
  ModelProfile first;
  ModelProfile second;
  Feeder feeder;
  Carried fed_back;  // Each model hands these states from one sample to the next.
};

}  // namespace scanify
