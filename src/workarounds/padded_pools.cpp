#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/workarounds/rules.hpp"

namespace scanify::workarounds {

/// The optimizer sees through an Identity and a Cast.
bool pools_a_padded_value(const Site& site) {
  const NodeProto* before = is_op(site.node, "MaxPool") ? site.graph.producer(input_of(site.node, 0)) : nullptr;
  while (before != nullptr && is_any_op(*before, {"Cast", "Identity"})) {
    before = site.graph.producer(input_of(*before, 0));
  }
  return before != nullptr && is_op(*before, "Pad");
}

Patch keep_pool_apart_from_pad(const Site& site) {
  NodeFactory f(site.graph, label_of(site.node));
  NodeProto pool = site.node;
  const Value padded = f.value(pool.input(0));
  const Value copy =
      is_floating(f.fact(padded).type) ? f.op("Sum", {padded}) : f.op("Concat", {padded}, {int_attr("axis", 0)});
  pool.set_input(0, copy.name);
  f.add(std::move(pool));
  return f.take_patch();
}

}  // namespace scanify::workarounds
