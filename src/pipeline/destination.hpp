#pragma once

#include "src/pipeline/plan.hpp"

namespace scanify {

/// The runtime and the opset that the result is for.
struct Destination {
  const Plan& plan;
  int opset;

  /// Whether the runtime runs the node right, and the opset has it.
  bool accepts(const NodeProto& node, Graph& graph) const;
  /// Why an RNN, GRU or LSTM node should not be in the result.
  Obstacle why_not_native(const NodeProto& layer, Graph& graph) const;
  /// Whether a recurrence that cannot be unrolled, for want of a length, may be this operator all the same.
  bool runs_any_length_on_the_processor(const std::string& op_type) const;
  /// Why no Loop or Scan may become a layer, whatever its cell is.
  Obstacle why_no_new_layers() const;
  /// Does what `why_not_native` does, for a layer that was made of a Loop or a Scan.
  Obstacle why_not_new_layer(const NodeProto& layer, Graph& graph) const;
};

}  // namespace scanify
