// Changes to a layer that stays the operator that it is.

#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify {

/// Leaves out the attributes that have their default, writes the others as the specification does, and names every
/// output. Runtimes are best tested on that.
NodeProto normalized_layer(NodeProto node, const Layer& layer, Names& names);

/// The operator takes no initial state of batch 1 for a larger batch, so this repeats such a state for each row.
void repeat_single_row_states(NodeProto& node, const Layer& layer, NodeFactory& f);

/// The operator returns zeros for a row of no steps, which would lose a state that is carried between calls.
void keep_states_of_empty_rows(NodeProto& node, const Layer& layer, const NameSet& carried_states, NodeFactory& f);

}  // namespace scanify
