#pragma once

#include "src/verify/streamed.hpp"

namespace scanify {

/// Two models, and inputs that fit both.
struct ModelPair {
  /// `conversion` tells how the second was made from the first, and is null for any two models. `reach` is as in
  /// `ConversionDetails`. Fails on options that do not fit.
  ModelPair(Model first_model, Model second_model, const CompareOptions& given, const Report* conversion,
            int64_t reach);

  std::optional<PieceFeeder> pieces;  // If the second model is streamed.
  CompareOptions options;             // Their sizes are those of a whole sequence.
  Model expected;                     // Both have the values of --set as defaults.
  Model actual;
  ModelProfile first;
  ModelProfile second;
  Feeder feeder;
};

}  // namespace scanify
