#include "src/pipeline/destination.hpp"

#include "onnx_rewrite/passes/opset/lower_opset.hpp"
#include "src/target/target_file.hpp"

namespace scanify {

bool Destination::accepts(const NodeProto& node, Graph& graph) const {
  return !plan.runtime.obstacle(node, graph) && exists_at(opset, node, graph);
}

Obstacle Destination::why_not_native(const NodeProto& layer, Graph& graph) const {
  const Target& runtime = plan.has_target ? plan.runtime : default_runtime();
  if (const Obstacle obstacle = runtime.obstacle(layer, graph)) {
    return decline("{} runs no {}{}", quote(runtime.name), layer.op_type(),
                   obstacle->reason.empty() ? "" : " with " + printable(obstacle->reason));
  }
  if (!exists_at(opset, layer, graph)) return decline("opset {} has no such {}", opset, layer.op_type());
  if (plan.native != Native::always && runtime.is_slow(layer, graph)) {
    return decline("the {} of {} is slower", layer.op_type(), quote(runtime.name));
  }
  return std::nullopt;
}

}  // namespace scanify
