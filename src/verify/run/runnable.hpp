#pragma once

#include "onnx_rewrite/model.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

/// An input, 1 by default, that multiplies what each layer, Loop and Scan reads. It can nudge a model that takes only
/// tokens.
inline constexpr const char* kLayerGain = "onnx_scanify/layer_gain";
Tensor layer_gain(double gain);

/// Replaces each layer that ONNX Runtime would refuse or misread by an equivalent native node that it runs right.
/// Returns a note on each change that a reader should know of.
std::vector<std::string> make_runnable(Model& model);

/// Makes the original runnable. An empty sequence, which no Scan takes, also becomes an error, the last value of each
/// of `states` becomes an output, and a model with a recurrence takes kLayerGain.
std::vector<std::string> make_reference(Model& model, const std::vector<StateReport>& states);

}  // namespace scanify
