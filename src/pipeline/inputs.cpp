#include <set>

#include "onnx_rewrite/analysis/check.hpp"
#include "onnx_rewrite/graph/order.hpp"
#include "onnx_rewrite/graph/tags.hpp"
#include "onnx_rewrite/passes/settings.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "src/pipeline/stages.hpp"
#include "src/report/json.hpp"

namespace scanify {
namespace {

/// ONNX's checker goes by the import of "", and ONNX Runtime by the last of "" and "ai.onnx".
void resolve_conflicting_imports(Model& model, Warnings& warnings) {
  std::set<int64_t> versions;
  for (const auto& import : model.proto.opset_import()) {
    if (is_standard_domain(import.domain())) versions.insert(import.version());
  }
  if (versions.size() < 2) return;
  const int last = opset_of(model.proto);
  const std::string conflict =
      fmt::format("the model imports the standard operators at opsets {}", fmt::join(versions, " and "));
  Editor editor(model);
  const bool was_valid = !checker_fault(editor);
  set_opset(*model.proto.mutable_opset_import(), last);
  if (const std::optional<std::string> fault = was_valid ? checker_fault(editor) : std::nullopt) {
    fail("{}, and is not valid at the last of them, which ONNX Runtime takes; remove the wrong import: {}", conflict,
         *fault);
  }
  warnings.add(fmt::format("{}; it was read as opset {}, as ONNX Runtime reads it", conflict, last));
}

NameSet names_of_inputs(const GraphProto& graph) {
  NameSet names;
  for (const ValueInfoProto& input : graph.input()) names.insert(input.name());
  return names;
}

/// The axes become dynamic, so that --dim and --shape can fix a chunk.
stream::TimeAxes time_axes_of(ModelProto& model, const InputChoices& choices,
                              const std::vector<std::string>& stream_axes) {
  if (std::ranges::count(model.metadata_props(), kStreamKey, &onnx::StringStringEntryProto::key) > 0) {
    fail("the model is streamed already; leave out --stream, or give the original");
  }
  stream::TimeAxes time = stream::make_time_axes_dynamic(*model.mutable_graph(), stream_axes);
  for (const std::string& name : stream_axes) {
    if (name != time.dim_name && choices.dims.contains(name)) {
      fail("--stream calls all its axes {}, so give --dim that name, and not {}", quote(time.dim_name), quote(name));
    }
  }
  for (const auto& [name, value] : choices.values) {
    if (time.by_input.contains(name)) fail("--set makes {} a constant, so --stream cannot cut it", quote(name));
  }
  return time;
}

}  // namespace

void require_readable(Model& model, Warnings& warnings) {
  if (const int opset = opset_of(model.proto);
      (0 < opset && opset < kOldestOpset) || model.proto.opset_import().empty()) {
    fail(
        "the model has opset {}, from before the recurrent operators took their present form; export it at opset {} or "
        "later",
        std::max(opset, 1), kOldestOpset);
  }
  require_no_read_into_a_subgraph(model.proto.graph());
  resolve_conflicting_imports(model, warnings);
  for (NodeProto& node : *model.proto.mutable_graph()->mutable_node()) remove_tags(node);
}

ModelInputs fix_model_inputs(Model& model, const InputChoices& choices, const std::vector<std::string>& stream_axes) {
  ModelInputs inputs;
  if (!stream_axes.empty()) inputs.time = time_axes_of(model.proto, choices, stream_axes);
  raise_to_ir_4(model.proto);  // Before that version, an initializer is a constant although it is listed as an input.
  GraphProto& graph = *model.proto.mutable_graph();
  inputs.former_inputs = names_of_inputs(graph);
  inputs.had_dynamic_dims = has_dynamic_dims(graph);

  if (choices.freezes_initializers) freeze_initializers(model.proto);
  const FixedInputs fixed = fix_inputs(graph, choices.dims, choices.shapes, choices.values);
  for (const auto& [name, value] : fixed.values) set_default(model, name, value);
  remove_where(*graph.mutable_input(),
               [&](const ValueInfoProto& input) { return fixed.values.contains(input.name()); });
  for (const ValueInfoProto& input : graph.input()) inputs.former_inputs.erase(input.name());
  inputs.dims = fixed.dims;

  if (inputs.time) {
    for (const auto& [input, axis] : inputs.time->by_input) {
      const auto shape = choices.shapes.find(input);
      const std::string* name =
          shape != choices.shapes.end() ? std::get_if<std::string>(&shape->second.at(axis)) : nullptr;
      if (name != nullptr) inputs.time->dim_name = *name;
    }
    if (const auto chunk = inputs.dims.extract(inputs.time->dim_name)) inputs.chunk_length = chunk.mapped();
    // A Loop with a traced count reads its inputs to their end only at that length.
    stream::set_length(graph, *inputs.time, inputs.time->traced_length);
  }
  return inputs;
}

}  // namespace scanify
