#pragma once

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/import/layer/layer.hpp"
#include "src/scan/scan.hpp"

namespace scanify {

/// Whether the node has an importer.
inline bool is_recurrence(const NodeProto& node) { return is_layer(node) || is_any_op(node, {"Loop", "Scan"}); }

/// The number of steps of a layer or a Scan. It is unknown for any other node.
Size steps_of_recurrence(const Site& site);

/// Offers each recurrence to `rewrite`, in order and inner ones first. Where a Loop was replaced, the list of its steps
/// is no longer built only to be stacked again, so the recurrences after it know the shape of what they read.
void rewrite_recurrences(Graph& graph, const Rewrite& rewrite);

/// Tells the graph the shapes that the importer of a Loop has proved. Less may follow from the nodes that it becomes.
void remember_output_facts(const Scan& scan, Graph& graph);

}  // namespace scanify
