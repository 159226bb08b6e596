#pragma once

#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/model.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

class SavedSamples;

/// How to feed a model in chunks.
struct Chunking {
  /// The chunks of an output that is not listed join along the axis on which the whole output is longer.
  StreamReport axes;
  int64_t reach = 0;  // How many steps the model looks back, or cuts off.
};

/// How the second model was made from the first.
struct ConversionDetails {
  NameSet converted_layers;  // These are labels, as are the next.
  NameSet quantized_layers;
  std::vector<StateReport> states;
  /// Whether those are the states of the first model's own nodes, which can then be compared too.
  bool are_states_exposed = false;
  /// If this is set, the first model gets whole sequences, and the second gets them in chunks.
  std::optional<Chunking> chunking;
  /// The second model before a pass removed its layers' outputs. Without it, no layer is measured in chunks.
  std::optional<Model> with_layers;
  /// If this is set, the outputs must keep that signal-to-noise ratio. Their single elements are then judged only if a
  /// tolerance is given.
  std::optional<double> min_snr_db;
  /// Whether the samples are one recording. Each model then starts its own states at zeros, and gets them back.
  bool feeds_states_back = false;
  std::optional<std::string> present;  // A model that was streamed before takes ones in this input.
  bool has_fixed_integers = false;
  bool runs_as_written = false;     // Whether the second model runs with no optimizer, so as to stand in for an NPU.
  SavedSamples* samples = nullptr;  // If this is given, it gets each run that was compared.
  bool is_dequantized = false;      // The first model rounds its activations to integers, and the second does not.
  bool does_many_calls = false;     // Both models feed their states back inside one run.
  std::string flags_to_fix_a_call;  // With many calls, the inputs have an axis that --shape does not describe.
  bool runs_in_a_new_loop = false;  // All the first model's layers are in a Loop that the user did not write.
};

}  // namespace scanify
