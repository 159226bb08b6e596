#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify {

/// A layer that stays the operator it is, but may get other states.
class NativeLayer final : public Stateful {
 public:
  NativeLayer(const Site& site, Layer layer);

  Obstacle why_not_streamable(Scope& scope) const override { return why_layer_is_not_streamable(layer_, scope); }
  std::vector<OuterState> outer_states() const override;
  Value set_initial_state(size_t state, const Value& start, bool broadcasts, NodeFactory& f) override;

  /// Leaves out the attributes that have their default, spells the others as the specification does, and names every
  /// output. Runtimes are best tested on that.
  void spell_plainly();

  /// The operator takes no initial state of batch 1 for a larger batch, so this repeats such a state for each row.
  void repeat_single_row_states(NodeFactory& f);
  /// With the states that it has now.
  const NodeProto& node() const { return node_; }

 private:
  Graph& graph_;
  Layer layer_;
  NodeProto node_;
};

}  // namespace scanify
