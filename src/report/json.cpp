#include "src/report/json.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "scanify/scanify.hpp"

namespace scanify {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <class Item>
Json list_of(const std::vector<Item>& items, Json (*convert)(const Item&)) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

Json node_json(const NodeReport& node) {
  constexpr std::array kOutcomes = {"scan", "unrolled", "kept", "refused", "removed", "loop", "native"};
  return {{"name", node.name},
          {"op", node.op},
          {"location", node.location},
          {"direction", node.direction},
          {"input_size", or_null(node.input_size)},
          {"hidden_size", or_null(node.hidden_size)},
          {"attributes", node.attributes},
          {"constant_weights", or_null(node.constant_weights)},
          {"quantized", node.quantized},
          {"outcome", kOutcomes.at(static_cast<size_t>(node.outcome))},
          {"reason", node.reason},
          {"native_op", node.native_op},
          {"merged", node.merged},
          {"calibration_gain_db", or_null(node.calibration_gain_db)},
          {"steps", or_null(node.steps)}};
}

Json size_json(const std::variant<int64_t, std::string>& size) {
  return std::visit([](const auto& each) { return Json(each); }, size);
}

Json freed_json(const FreedSizeReport& freed) {
  return {{"kind", freed.kind},
          {"traced", freed.traced},
          {"size", size_json(freed.size)},
          {"inputs", freed.inputs},
          {"outputs", freed.outputs}};
}

Json state_json(const StateReport& state) {
  return {{"node", state.node},
          {"state", state.state},
          {"input", state.input},
          {"output", state.output},
          {"has_default", state.has_default},
          {"shape", list_of(state.shape, size_json)},
          {"type", state.type}};
}

Json stage_json(const LengthStage& stage) { return {stage.times, stage.plus, stage.over}; }

Json stream_json(const StreamReport& stream) {
  Json outputs = Json::object();
  for (const auto& [name, axis] : stream.outputs) outputs[name] = or_null(axis);
  Json length = stream.length ? Json::object() : Json();
  if (stream.length) {
    for (const auto& [name, formula] : *stream.length) length[name] = list_of(formula, stage_json);
  }
  return {{"inputs", stream.inputs},
          {"outputs", outputs},
          {"multiple", stream.multiple},
          {"delay", stream.delay},
          {"present", or_null(stream.present)},
          {"flush", stream.flush},
          {"length_multiple", stream.length_multiple},
          {"length_remainder", stream.length_remainder},
          {"length", length}};
}

/// Reads the fields that version 2 adds.
void read_delays(const nlohmann::json& json, StreamReport& stream) {
  json.at("delay").get_to(stream.delay);
  if (!json.at("present").is_null()) stream.present = json.at("present").get<std::string>();
  stream.flush = json.at("flush");
  stream.length_multiple = json.at("length_multiple");
  stream.length_remainder = json.at("length_remainder");
  std::map<std::string, LengthFormula> formulas;
  for (const auto& [name, stages] : json.at("length").items()) {
    for (const nlohmann::json& stage : stages) formulas[name].push_back({stage.at(0), stage.at(1), stage.at(2)});
  }
  stream.length = std::move(formulas);
}

std::string text_of(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Json output_json(const OutputReport& output) {
  return {{"name", output.name},
          {"max_absolute", output.max_absolute},
          {"max_relative", output.max_relative},
          {"tolerance", output.tolerance},
          {"mismatch", output.mismatch},
          {"scale", output.scale},
          {"snr_db", or_null(output.snr_db)},
          {"agreement", or_null(output.agreement)},
          {"worst_sample", or_null(output.worst_sample)},
          {"fed_back_snr_db", or_null(output.fed_back_snr_db)},
          {"judged", output.judged},
          {"majority", or_null(output.majority)}};
}

Json verification_json(const Verification& verification) {
  return {{"passed", verification.passed},
          {"runs", verification.runs},
          {"outputs", list_of(verification.outputs, output_json)},
          {"notes", verification.notes},
          {"failure", verification.failure},
          {"pieces_agree", or_null(verification.pieces_agree)},
          {"layers", list_of(verification.layers, output_json)},
          {"samples", verification.samples},
          {"min_snr_db", or_null(verification.min_snr_db)}};
}

Json sequence_json(const SequenceReport& sequence) {
  return {{"axis", sequence.axis}, {"nodes", sequence.nodes}, {"nodes_in_loops", sequence.nodes_in_loops}};
}

Json file_json(const FileReport& file) { return {{"path", file.path.string()}, {"bytes", file.bytes}}; }

Json model_json(const ModelReport& model) {
  return {{"opset", model.opset}, {"exporter", model.exporter}, {"bytes", model.bytes}};
}

Json value_json(const ValueReport& value) {
  return {
      {"name", value.name}, {"type", value.type}, {"shape", value.shape ? list_of(*value.shape, size_json) : Json()}};
}

Json pair_json(const std::pair<std::string, std::string>& pair) { return Json::array({pair.first, pair.second}); }

Json branch_input_json(const BranchInputReport& input) { return {{"name", input.name}, {"values", input.values}}; }

Json time_json(const TimeReport& time) { return {{"kind", time.kind}, {"inputs", time.inputs}}; }

Json command_json(const CommandReport& command) { return {{"job", command.job}, {"flags", command.flags}}; }

}  // namespace

std::string to_json(const Report& report) {
  const Json json = {{"nodes", list_of(report.nodes, node_json)},
                     {"states", list_of(report.states, state_json)},
                     {"warnings", report.warnings},
                     {"verification", report.verification ? verification_json(*report.verification) : Json()},
                     {"files", list_of(report.files, file_json)},
                     {"operators", report.operators},
                     {"unsupported", report.unsupported},
                     {"stream", report.stream ? stream_json(*report.stream) : Json()},
                     {"hints", report.hints},
                     {"freed", list_of(report.freed, freed_json)},
                     {"approximations", report.approximations},
                     {"sequence", report.sequence ? sequence_json(*report.sequence) : Json()},
                     {"model", report.model ? model_json(*report.model) : Json()},
                     {"inputs", list_of(report.inputs, value_json)},
                     {"outputs", list_of(report.outputs, value_json)},
                     {"state_pairs", list_of(report.state_pairs, pair_json)},
                     {"branch_inputs", list_of(report.branch_inputs, branch_input_json)},
                     {"time", report.time ? time_json(*report.time) : Json()},
                     {"lacks", report.lacks},
                     {"commands", list_of(report.commands, command_json)},
                     {"refusals", report.refusals}};
  return text_of(json, 2) + "\n";
}

std::string stream_description(const StreamReport& stream, const std::vector<StateReport>& states) {
  // A reader of version 1 would join the chunks of a stream that looks ahead wrongly, and is right for any other.
  Json json = {{"version", stream.length ? 2 : 1}};
  json.update(stream_json(stream));
  json["states"] = list_of(states, state_json);
  return text_of(json, -1);
}

std::optional<StreamDescription> read_stream_description(const std::string& text) {
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    StreamDescription description{{.inputs = json.at("inputs"), .multiple = json.at("multiple")}};
    for (const auto& [name, axis] : json.at("outputs").items()) {
      description.stream.outputs[name] = axis.is_null() ? std::nullopt : std::optional(axis.get<int64_t>());
      if (!axis.is_null()) description.stream.delay[name] = 0;
    }
    if (json.at("version") == 2) read_delays(json, description.stream);
    for (const nlohmann::json& state : json.at("states")) {
      description.states.push_back({state.at("node"),
                                    state.at("state"),
                                    state.at("input"),
                                    state.at("output"),
                                    state.at("has_default"),
                                    {},
                                    state.at("type")});
    }
    const bool is_known = json.at("version") == 1 || json.at("version") == 2;
    return is_known && description.stream.multiple > 0 ? std::optional(description) : std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

std::optional<StreamDescription> stream_description_of(const onnx::ModelProto& model) {
  const auto entry = std::ranges::find(model.metadata_props(), kStreamKey, &onnx::StringStringEntryProto::key);
  return entry != model.metadata_props().end() ? read_stream_description(entry->value()) : std::nullopt;
}

}  // namespace scanify
