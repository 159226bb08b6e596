#include "src/optimizer/dequantize.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/transform/rewrite.hpp"

namespace scanify {
namespace {

/// Null unless the value comes from a DequantizeLinear that the optimizer would spoil, but for nodes that it drops.
const NodeProto* dequantizer_of(const std::string& name, Scope& scope) {
  const NodeProto* node = scope.producer(name);
  while (node != nullptr && is_any_op(*node, {"Identity", "Dropout", "Cast"})) {
    if (scope.fact(input_of(*node, 0)).type != scope.fact(name).type) return nullptr;
    node = scope.producer(input_of(*node, 0));
  }
  if (node == nullptr || !is_op(*node, "DequantizeLinear")) return nullptr;
  const std::optional<Tensor> scale = scope.constant(input_of(*node, 1));
  const Type stored = scope.fact(input_of(*node, 0)).type;
  const bool survives = stored == Type::uint8 || (stored != Type::int32 && !input_of(*node, 2).empty());
  return scale && scale->size() == 1 && !survives ? node : nullptr;
}

/// In float32, as the operator computes it.
Value dequantized(const NodeProto& node, NodeFactory& f) {
  const auto real = [&](const Value& value) { return f.cast(value, Type::float32); };
  const auto number = [&](int index) { return f.reshape(real(f.folded(node.input(index))), {}); };
  Value values = real(f.value(input_of(node, 0)));
  if (!input_of(node, 2).empty()) values = values - number(2);
  values = values * number(1);
  const Type type = f.scope().fact(output_of(node, 0)).type;
  return type == Type::float32 || type == Type::unknown ? values : f.cast(values, type);
}

}  // namespace

void spell_out_dequantize(Editor& editor, const NameSet& old_labels) {
  if (!has_op(editor.graph().node(), "DequantizeLinear")) return;
  rewrite_nodes(editor, [&](const Site& site) -> std::optional<Nodes> {
    // The optimizer puts a Reshape before some MatMuls.
    const bool rearranges =
        is_any_op(site.node, {"MatMul", "MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"});
    if (!rearranges || old_labels.contains(label_of(site.node))) return std::nullopt;
    const NodeProto* dequantizer = dequantizer_of(input_of(site.node, 0), site.scope);
    if (dequantizer == nullptr) return std::nullopt;
    NodeFactory factory(site.scope, label_of(*dequantizer));
    NodeProto node = site.node;
    node.set_input(0, dequantized(*dequantizer, factory).name);
    factory.add(std::move(node));
    return factory.take();
  });
}

}  // namespace scanify
