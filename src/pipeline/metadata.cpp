// What a model's file says about its graph, which a rewrite can make stale.

#include <algorithm>

#include "src/pipeline/stages.hpp"
#include "src/report/json.hpp"

namespace scanify {
namespace {

void list_annotated_values(const GraphProto& graph, std::set<std::string>& names) {
  for (const auto& annotation : graph.quantization_annotation()) names.insert(annotation.tensor_name());
  for (const NodeProto& node : graph.node()) {
    for (const GraphProto* inner : subgraphs(node)) list_annotated_values(*inner, names);
  }
}

void drop_stale_annotations(Editor& editor, const Model& original, Warnings& warnings) {
  std::set<std::string> lost;
  list_annotated_values(original.proto.graph(), lost);
  if (lost.empty()) return;
  NameSet values;
  for_each_graph(editor.graph(), [&](GraphProto& graph) {
    for (std::string& name : defined_names(graph)) values.insert(std::move(name));
    remove_where(*graph.mutable_quantization_annotation(), [&](const onnx::TensorAnnotation& annotation) {
      const auto exists = [&](const auto& parameter) { return values.contains(parameter.value()); };
      return !values.contains(annotation.tensor_name()) ||
             !std::ranges::all_of(annotation.quant_parameter_tensor_names(), exists);
    });
    for (const auto& annotation : graph.quantization_annotation()) lost.erase(annotation.tensor_name());
  });
  if (lost.empty()) return;
  warnings.add(fmt::format("the result no longer has {}, so their quantization annotations are left out",
                           quote_some({lost.begin(), lost.end()})));
}

/// Brings the states and the outputs up to date. Declines if the model can no longer be fed as the description says.
Obstacle update_stream(StreamDescription& description, Editor& editor, const Plan& plan) {
  if (plan.exposed) return decline("--expose-state adds states");
  if (!plan.freed.empty()) {
    return decline("--shape frees a size; give that flag together with --stream, to the original");
  }
  const auto& inputs = editor.graph().input();
  for (const auto& [name, axis] : description.stream.inputs) {
    const auto input = std::ranges::find(inputs, name, &ValueInfoProto::name);
    if (input == inputs.end()) return decline("{} is no input any more", quote(name));
    const int64_t multiple = description.stream.multiple;
    if (const int64_t chunk = declared_fact(*input).dim(axis).if_known().value_or(0); chunk % multiple != 0) {
      fail("a chunk cannot have {}: the model's strides need a multiple of {}", counted(chunk, "step"), multiple);
    }
  }
  if (const std::optional<std::string>& present = description.stream.present;
      present && std::ranges::count(inputs, *present, &ValueInfoProto::name) == 0) {
    return decline("{} is no input any more", quote(*present));
  }
  const auto& outputs = editor.graph().output();
  const auto is_an_output = [&](const std::string& name) {
    return std::ranges::count(outputs, name, &ValueInfoProto::name) > 0;
  };
  for (StateReport& state : description.states) {
    const auto input = std::ranges::find(inputs, state.input, &ValueInfoProto::name);
    if (input == inputs.end()) return decline("the state {} is no input any more", quote(state.input));
    if (!is_an_output(state.output)) return decline("the state {} is no output any more", quote(state.output));
    state.shape = describe_shape(*input);
    state.type = name_of(declared_fact(*input).type);
  }
  const auto is_gone = [&](const auto& output) { return !is_an_output(output.first); };
  std::erase_if(description.stream.outputs, is_gone);
  std::erase_if(description.stream.delay, is_gone);
  if (description.stream.length) std::erase_if(*description.stream.length, is_gone);
  for (const ValueInfoProto& output : outputs) {
    const bool is_a_state = std::ranges::count(description.states, output.name(), &StateReport::output) > 0;
    if (!is_a_state && !description.stream.outputs.contains(output.name())) {
      return decline(
          "it does not say how the chunks of {} join; give --outputs together with --stream, to the original",
          quote(output.name()));
    }
  }
  return std::nullopt;
}

void update_stream_description(Editor& editor, const Plan& plan, Warnings& warnings) {
  const bool has_other_types = plan.runtime.io_types || plan.runtime.lacks(Type::float16);
  auto& entries = *editor.model().proto.mutable_metadata_props();
  const auto entry = std::ranges::find(entries, kStreamKey, &onnx::StringStringEntryProto::key);
  const bool may_be_stale = plan.inputs.fixes_sizes() || plan.exposed || plan.has_chosen_outputs || has_other_types;
  if (plan.streams() || entry == entries.end()) return;
  if (plan.calls) entries.erase(entry);  // The chunks are now stacked, which the description cannot say.
  if (plan.calls || !may_be_stale) return;
  std::optional<StreamDescription> description = read_stream_description(entry->value());
  const Obstacle obstacle = description ? update_stream(*description, editor, plan) : decline("it cannot be read");
  if (description && !obstacle) {
    entry->set_value(stream_description(description->stream, description->states));
  } else if (obstacle) {
    entries.erase(entry);
    warnings.add(fmt::format("the metadata {} is left out, because {}", kStreamKey, obstacle->reason));
  }
}

}  // namespace

void update_metadata(Editor& editor, const Model& original, const Plan& plan, bool has_changed, Warnings& warnings) {
  // The training graphs read and update the model's values by name.
  if (has_changed && !original.proto.training_info().empty()) {
    fail(
        "the model has training_info, which would no longer fit the rewritten graph; remove it first, as with "
        "model.ClearField(\"training_info\") in Python");
  }
  drop_stale_annotations(editor, original, warnings);
  update_stream_description(editor, plan, warnings);
}

}  // namespace scanify
