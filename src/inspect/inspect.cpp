#include "src/inspect/inspect.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/inline_functions.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/advice/control_inputs.hpp"
#include "src/advice/flags.hpp"
#include "src/api.hpp"
#include "src/inspect/commands.hpp"
#include "src/inspect/survey.hpp"
#include "src/progress.hpp"
#include "src/state/states.hpp"
#include "src/target/target_file.hpp"
#include "src/workarounds/workarounds.hpp"

namespace scanify::inspection {
namespace {

ValueReport describe_value(const ValueInfoProto& info) {
  ValueReport value{info.name(), info.type().has_tensor_type() ? name_of(declared_fact(info).type) : "other"};
  if (info.type().tensor_type().has_shape()) value.shape = describe_shape(info);
  return value;
}

/// Exporters make up a name for each size of an output that they cannot infer. This tells what is known of those.
ValueReport describe_output(ValueInfoProto output, Scope& scope) {
  const Fact fact = scope.fact(output.name());
  const int64_t declared_rank = declared_fact(output).rank();
  if (!fact.shape || (declared_rank >= 0 && declared_rank != fact.rank())) return describe_value(output);
  const ValueInfoProto inferred = declare_like_inputs(output.name(), fact, scope);
  auto& dims = *mutable_shape(output).mutable_dim();
  for (int axis = 0; const auto& known : inferred.type().tensor_type().shape().dim()) {
    auto& dim = axis < dims.size() ? dims[axis] : *dims.Add();
    const bool is_made_up = dim.dim_param().find("_dim_") != std::string::npos || dim.dim_param().starts_with("unk__");
    if (!dim.has_dim_value() && (is_made_up || known.has_dim_value() || known.has_dim_param())) dim = known;
    ++axis;
  }
  return describe_value(output);
}

std::string exporter_of(const ModelProto& model) {
  const bool has_both = !model.producer_name().empty() && !model.producer_version().empty();
  return has_both ? model.producer_name() + " " + model.producer_version() : model.producer_name();
}

/// Counts the model's operators, and for each built-in target those that it does not run right.
void count_operators(Editor& editor, Report& report) {
  std::vector<Target> targets;
  for (const auto& [name, text] : built_in_targets()) {
    targets.push_back(load_target(name));
    report.lacks[name] = {};
  }
  const auto count = [&](const Site& site) {
    ++report.operators[site.node.op_type()];
    if (is_op(site.node, "Constant")) return;  // No target lists it, since every conversion for one stores it.
    for (const Target& target : targets) {
      if (target.obstacle(site.node, site.graph)) ++report.lacks[target.name][site.node.op_type()];
    }
  };
  visit_nodes(editor, count, kTrustOnlyFixedSizes);
}

void describe_the_graph(Model model, Report& report) {
  raise_to_ir_4(model.proto);  // Before that version, an initializer is a constant although it is listed as an input.
  Editor editor(model);
  inline_functions(editor, [](const NodeProto& /*node*/) { return true; });  // As a runtime does when it loads.
  count_operators(editor, report);
  Scope scope(editor);
  for (const ValueInfoProto& output : editor.graph().output()) report.outputs.push_back(describe_output(output, scope));
}

/// Whether one of the flags names this axis: by the input, by its dimension, or by the name that --shape gives that.
bool is_streamed(const ValueInfoProto& input, int64_t axis, const Options& options) {
  const auto& dims = input.type().tensor_type().shape().dim();
  std::vector<std::string> names{fmt::format("{}={}", input.name(), axis),
                                 fmt::format("{}={}", input.name(), axis - dims.size()),
                                 dims[static_cast<int>(axis)].dim_param()};
  if (const auto shape = options.shapes.find(input.name());
      shape != options.shapes.end() && axis < std::ssize(shape->second) && shape->second[axis].index() == 1) {
    names.push_back(std::get<std::string>(shape->second[axis]));
  }
  return std::ranges::find_first_of(options.stream, names) != options.stream.end();
}

}  // namespace

Report report_on(const Model& model, int64_t bytes, const InspectOptions& options) {
  const std::optional<Target> target = options.target ? std::optional(load_target(*options.target)) : std::nullopt;
  show_progress(options.progress, "inspecting");
  const Attempt plain = try_conversion(model, {.loops = true, .roll = true});
  if (!plain.result && plain.report.nodes.empty()) fail("{}", plain.refusal);
  const Survey survey = survey_of(model);

  Report report{.nodes = plain.report.nodes,
                .warnings = plain.report.warnings,
                .model = ModelReport{opset_of(model.proto), exporter_of(model.proto), bytes},
                .state_pairs = survey.state_pairs,
                .branch_inputs = survey.branch_inputs,
                .time = survey.time};
  for (const ValueInfoProto& input : survey.inputs) report.inputs.push_back(describe_value(input));
  // Nothing is written, so a warning on the result would only confuse.
  std::erase_if(report.warnings, [](const std::string& text) { return text.find("the result") != std::string::npos; });
  describe_the_graph(model, report);
  add_commands({model, survey, target, options.progress}, report);
  return report;
}

std::string advice_on_time(const Model& model, const Options& options) {
  const auto is_a_guard = [](const NodeProto& node) {
    return label_of(node).find(workarounds::kEmptyInputGuard) != std::string::npos;
  };
  if (any_node(model.proto.graph().node(), is_a_guard)) {
    return "\n  An earlier conversion has added nodes that read the whole length. Give --stream to the original model, "
           "together with the other flags";
  }
  Survey survey;
  try {
    survey = survey_of(model);
  } catch (const InputError&) {
    return "";  // The model is malformed, and the refusal says so.
  }
  if (!survey.time || survey.is_streamed) return "";
  const std::string many_calls =
      "To give it many frames in one call, replace --stream with --sequence " + flags_for_states(survey.state_pairs);
  if (survey.takes_one_frame() && survey.state_pairs.empty()) {
    return "\n  The model takes one frame a call, and keeps no state. Export it with more steps, or give its layers "
           "states with --expose-state";
  }
  if (survey.takes_one_frame()) return "\n  The model takes one frame a call already. " + many_calls;
  const auto is_left_out = [&](const ValueInfoProto& input) {
    const std::optional<int64_t> axis = survey.time_axis_of(input.name());
    return axis && !is_streamed(input, *axis, options);
  };
  if (std::ranges::none_of(survey.inputs, is_left_out)) {
    if (survey.state_pairs.empty()) return "";
    return "\n  The model seems to have states of its own, so it may run frame by frame as it is. " + many_calls;
  }
  std::string flags;
  for (const std::string& axis : survey.stream_axes()) flags += " " + flag_text("stream", axis);
  const auto& [input, axis] = *survey.time->inputs.begin();
  return fmt::format("\n  Time seems to be axis {} of {}, so give{}", axis, quote(input), flags);
}

std::string advice_on_branches(const Model& model, const Options& options) {
  std::map<std::string, std::string> settled = options.set;
  settled.insert(options.states.begin(), options.states.end());
  const std::string flags = flags_to_pick_branches(model, settled);
  return flags.empty() ? "" : "\n  An input picks a branch anew in each call. If it never changes, add " + flags;
}

}  // namespace scanify::inspection
