#pragma once

#include "tests/support/support.hpp"

namespace scanify {

struct NamedActivation {
  std::string name;
  std::optional<float> alpha;
  std::optional<float> beta;
};

/// One recurrent node with all its operands, described without the converter's help.
struct LayerCase {
  std::string op;
  std::string direction;
  int opset = 17;
  Type type = Type::float32;
  int64_t steps = 0, batch = 0, input = 0, hidden = 0;
  std::vector<NamedActivation> activations;  // For all directions.
  std::optional<float> clip;
  bool batch_first = false, input_forget = false, linear_before_reset = false, says_hidden_size = true;
  bool has_fixed_shape = false;

  NamedTensors operands;         // Of X, W, R, B, lengths, h0, c0 and P.
  std::set<std::string> fed;     // The others are initializers.
  std::set<std::string> wanted;  // Of Y, h and c.

  int64_t directions() const { return direction == "bidirectional" ? 2 : 1; }
  ModelProto model() const;
  NamedTensors feeds() const;
  /// Whether ONNX Runtime has a kernel for the node itself.
  bool runs_natively() const;
  std::string description() const;
};

/// From the whole space of attributes.
LayerCase random_layer();

/// The specification's equations, one number at a time, in double precision.
NamedTensors reference(const LayerCase& layer);

}  // namespace scanify
