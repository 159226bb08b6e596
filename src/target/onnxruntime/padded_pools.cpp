#include "src/target/onnxruntime/padded_pools.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"

namespace scanify::for_onnxruntime {
namespace {

/// The optimizer sees through an Identity and a Cast.
bool pools_a_padded_value(const Site& site) {
  const NodeProto* before = is_op(site.node, "MaxPool") ? site.graph.producer(input_of(site.node, 0)) : nullptr;
  while (before != nullptr && is_any_op(*before, {"Cast", "Identity"})) {
    before = site.graph.producer(input_of(*before, 0));
  }
  return before != nullptr && is_op(*before, "Pad");
}

}  // namespace

PaddedPools::PaddedPools(Editor& editor) : editor_(editor) {
  if (!has_op(editor.graph().node(), "MaxPool")) return;
  visit_nodes(editor, [&](const Site& site) {
    if (pools_a_padded_value(site)) labels_.insert(editor.names().original(label_of(site.node)));
  });
}

void PaddedPools::keep_new_ones_apart() {
  if (!has_op(editor_.graph().node(), "MaxPool")) return;
  rewrite_nodes(editor_, [&](const Site& site) -> std::optional<Patch> {
    if (!pools_a_padded_value(site) || labels_.contains(editor_.names().original(label_of(site.node))) ||
        !is_floating(site.graph.fact(site.node.input(0)).type)) {
      return std::nullopt;
    }
    NodeFactory f(site.graph, label_of(site.node));
    NodeProto pool = site.node;
    pool.set_input(0, f.op("Sum", {f.value(pool.input(0))}).name);
    f.add(std::move(pool));
    return f.take_patch();
  });
}

}  // namespace scanify::for_onnxruntime
