#pragma once

#include "onnx_rewrite/rewrite/rewrite.hpp"
#include "src/common.hpp"

namespace scanify {

struct ExposedState {
  std::string name;  // "h" or "c".
  ValueInfoProto input;
  ValueInfoProto output;
  std::optional<Tensor> start;  // A learned constant, which stays as the input's default.
};

struct Exposure {
  std::vector<ExposedState> states;
  std::vector<std::string> reasons;  // Why the node, or one of its states, is left alone.
  Nodes nodes;
  Size length;  // Of the node's sequence: a size or a symbol.
};

/// Makes a recurrent node read its states from new inputs, and hand them to new outputs. It stays the operator it was.
Exposure expose_state(const Site& site);

void add_to_signature(const ExposedState& state, Model& model);

}  // namespace scanify
