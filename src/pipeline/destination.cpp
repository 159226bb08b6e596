#include "src/pipeline/destination.hpp"

#include "onnx_rewrite/passes/opset/lower_opset.hpp"
#include "src/target/target_file.hpp"
#include "src/workarounds/workarounds.hpp"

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

bool Destination::runs_any_length_on_the_processor(const std::string& op_type) const {
  const Target& runtime = plan.runtime;
  return plan.form == Form::unroll && !plan.is_form_fixed && !runtime.needs_fixed_shapes &&
         runtime.falls_back_on(op_type) && (op_type != "Scan" || opset >= kScanOpset);
}

Obstacle Destination::why_no_new_layers() const {
  const bool has_guard = opset >= workarounds::kNanGuardOpset && plan.runtime.has_all(workarounds::kNanGuardOperators);
  if (has_guard || !plan.runtime.may_have(Fault::layers_drop_nan)) return std::nullopt;
  return decline(
      "the layers of {} may turn NaN into a number, and the guard against that takes opset {} and {}; a target with "
      "\"faults\": [] needs none",
      quote(plan.runtime.name), workarounds::kNanGuardOpset, fmt::join(workarounds::kNanGuardOperators, ", "));
}

Obstacle Destination::why_not_new_layer(const NodeProto& layer, Graph& graph) const {
  if (plan.runtime.may_have(Fault::layers_drop_nan) && !workarounds::bounds_its_state(layer)) {
    return decline("its state can overflow, which the target's {} would hide", layer.op_type());
  }
  return why_not_native(layer, graph);
}

}  // namespace scanify
