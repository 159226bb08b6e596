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

bool PaddedPools::keep_new_ones_apart() {
  if (!has_op(editor_.graph().node(), "MaxPool")) return false;
  bool has_changed = false;
  rewrite_nodes(editor_, [&](const Site& site) -> std::optional<Patch> {
    if (!pools_a_padded_value(site) || labels_.contains(editor_.names().original(label_of(site.node)))) {
      return std::nullopt;
    }
    NodeFactory f(site.graph, label_of(site.node));
    NodeProto pool = site.node;
    const Value padded = f.value(pool.input(0));
    const Value copy =
        is_floating(f.fact(padded).type) ? f.op("Sum", {padded}) : f.op("Concat", {padded}, {int_attr("axis", 0)});
    pool.set_input(0, copy.name);
    f.add(std::move(pool));
    has_changed = true;
    return f.take_patch();
  });
  return has_changed;
}

}  // namespace scanify::for_onnxruntime
