#include "src/inspect/survey.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/advice/control_inputs.hpp"
#include "src/api.hpp"
#include "src/free/follow_axis.hpp"
#include "src/import/layer/layer.hpp"
#include "src/report/json.hpp"
#include "src/runtime/model_profile.hpp"
#include "src/state/states.hpp"

namespace scanify::inspection {
namespace {

/// Time is looked for in so many inputs, since each axis takes a pass over the graph.
constexpr size_t kMostInputsSearched = 4;

/// What runs along an axis. A later one is a better sign of time: a dual-path model's other axis is bidirectional.
enum class Runner : uint8_t { nothing, kernel, recurrence, forward_recurrence };

struct InputAxis {
  const ValueInfoProto* input = nullptr;
  int64_t axis = 0;
  Runner runner = Runner::nothing;

  Size size() const { return declared_fact(*input).dim(axis); }
  const std::string& dim_name() const {
    return input->type().tensor_type().shape().dim(static_cast<int>(axis)).dim_param();
  }
};

Runner runner_along(Editor& editor, const InputAxis& candidate) {
  Runner best = Runner::nothing;
  follow_axis(editor, {{candidate.input->name(), candidate.axis}}, [&](const NodeProto& node, const std::string&) {
    const bool is_forward = lowercase(string_attribute(node, "direction", "forward")) == "forward";
    const Runner recurrence = is_forward ? Runner::forward_recurrence : Runner::recurrence;
    best = std::max(best, is_layer(node) || is_op(node, "Scan") ? recurrence : Runner::kernel);
  });
  return best;
}

/// An axis is followed through Scans and layers, so this makes Scans of the Loops and the unrolled steps.
Model with_plain_recurrences(const Model& model) {
  const Options options{.keep = {kLayerOperators.begin(), kLayerOperators.end()}, .loops = true, .roll = true};
  return try_conversion(model, options).result.value_or(model);
}

/// No layer or kernel need run along time, as attention or a running sum shows. But unlike a batch, time does not
/// stream without a state.
bool mixes_its_places(const Model& model, const InputAxis& candidate) {
  const Attempt attempt =
      try_conversion(model, {.stream = {fmt::format("{}={}", candidate.input->name(), candidate.axis)}});
  return !attempt.result || !attempt.report.states.empty();
}

/// The profile tells a dynamic batch by the layers that read it, by its name, or by its place.
bool is_a_dynamic_length(const ModelProfile& profile, const InputAxis& candidate) {
  const auto input = std::ranges::find(profile.inputs, candidate.input->name(), &Input::name);
  const auto kind = input != profile.inputs.end() ? profile.axis_kinds.find(input->fact.dim(candidate.axis))
                                                  : profile.axis_kinds.end();
  return kind != profile.axis_kinds.end() && kind->second == AxisKind::time;
}

/// Weights span a feature axis, so a fixed axis that can be freed is none.
bool can_be_freed(const Model& model, const InputAxis& candidate) {
  ShapeOption shape = describe_shape(*candidate.input);
  for (int64_t axis = 0; auto& size : shape) {
    if (axis++ == candidate.axis || size.index() == 1) size = fmt::format("size_{}", axis);
  }
  return try_conversion(model, {.shapes = {{candidate.input->name(), shape}}}).result.has_value();
}

/// The axes of the inputs that bring data, with what runs along each.
std::vector<InputAxis> axes_of_the_data(const Model& model, const Survey& survey) {
  Model plain = with_plain_recurrences(model);
  Editor editor(plain);
  std::vector<InputAxis> axes;
  size_t searched = 0;
  for (const ValueInfoProto& input : survey.inputs) {
    if (survey.is_a_state(input.name()) || survey.picks_a_branch(input.name())) continue;
    for (int64_t axis = 0; axis < declared_fact(input).rank(); ++axis) {
      InputAxis& candidate = axes.emplace_back(InputAxis{&input, axis});
      if (searched < kMostInputsSearched) candidate.runner = runner_along(editor, candidate);
    }
    ++searched;
  }
  return axes;
}

std::optional<InputAxis> likeliest_time_axis(const Model& model, const std::vector<InputAxis>& axes, bool has_states) {
  const auto evidence = [&](const InputAxis& each) {
    return std::tuple(each.runner != Runner::nothing, has_states && each.size() == 1, !is_known(each.size()),
                      each.runner, each.size() != 1);
  };
  const auto best = std::ranges::max_element(axes, {}, evidence);
  if (best != axes.end() && best->runner != Runner::nothing) return *best;
  std::vector<InputAxis> others(axes.rbegin(), axes.rend());
  std::erase_if(others, [&](const InputAxis& each) { return each.input != axes[0].input || each.size() == 1; });
  std::ranges::stable_partition(others, [](const InputAxis& each) { return !is_known(each.size()); });
  const ModelProfile profile = profile_of(model);
  for (const InputAxis& candidate : others) {
    const bool is_inner = 0 < candidate.axis && candidate.axis + 1 < declared_fact(*candidate.input).rank();
    const bool may_be_time = is_known(candidate.size()) ? is_inner && !has_states && can_be_freed(model, candidate)
                                                        : is_a_dynamic_length(profile, candidate);
    if (may_be_time && mixes_its_places(model, candidate)) return candidate;
  }
  return std::nullopt;
}

std::optional<TimeReport> find_time(const Model& model, const Survey& survey) {
  const bool has_states = !survey.state_pairs.empty();
  const std::vector<InputAxis> axes = axes_of_the_data(model, survey);
  const std::optional<InputAxis> found = likeliest_time_axis(model, axes, has_states);
  // Beside states, a kernel on a fixed axis more likely runs inside one frame, as along its frequencies.
  const bool is_inside_a_frame = found && has_states && is_known(found->size()) && found->size() != 1 &&
                                 found->runner != Runner::forward_recurrence;
  if (!found || is_inside_a_frame) return has_states ? std::optional(TimeReport{"frame"}) : std::nullopt;

  TimeReport time{"dynamic", {{found->input->name(), found->axis}}};
  if (is_known(found->size())) time.kind = found->size() == 1 ? "frame" : "traced";
  for (const InputAxis& other : axes) {
    const bool has_its_name = names_a_size(other.dim_name()) && other.dim_name() == found->dim_name();
    const bool has_its_length = time.kind == "traced" && other.size() == found->size() &&
                                (other.runner != Runner::nothing || other.axis == found->axis);
    if (has_its_name || has_its_length) time.inputs.emplace(other.input->name(), other.axis);
  }
  return time;
}

}  // namespace

bool Survey::is_a_state(const std::string& input) const {
  return std::ranges::count(state_pairs, input, &LikelyPairs::value_type::first) > 0;
}

bool Survey::picks_a_branch(const std::string& input) const {
  return std::ranges::count(branch_inputs, input, &BranchInputReport::name) > 0;
}

std::optional<int64_t> Survey::time_axis_of(const std::string& input) const {
  return time && time->inputs.contains(input) ? std::optional(time->inputs.at(input)) : std::nullopt;
}

std::vector<std::string> Survey::stream_axes() const {
  std::vector<std::string> axes;
  for (const ValueInfoProto& input : inputs) {
    const std::optional<int64_t> axis = time_axis_of(input.name());
    if (!axis) continue;
    const std::string& name = InputAxis{&input, *axis}.dim_name();
    const std::string request = names_a_size(name) ? name : fmt::format("{}={}", input.name(), *axis);
    if (std::ranges::count(axes, request) == 0) axes.push_back(request);
  }
  return axes;
}

Survey survey_of(const Model& model) {
  Survey survey;
  Model copy = model;
  Editor editor(copy);
  NameSet with_a_default;
  for (const TensorProto& tensor : editor.graph().initializer()) with_a_default.insert(tensor.name());
  for (NameSet seen = with_a_default; const ValueInfoProto& input : editor.graph().input()) {
    if (seen.insert(input.name()).second) survey.inputs.push_back(input);
  }
  if (const std::optional<StreamDescription> description = stream_description_of(model.proto)) {
    survey.is_streamed = true;
    TimeReport& time = survey.time.emplace(TimeReport{"frame"});
    for (const ValueInfoProto& input : survey.inputs) {
      const auto axis = description->stream.inputs.find(input.name());
      const bool has_it =
          axis != description->stream.inputs.end() && 0 <= axis->second && axis->second < declared_fact(input).rank();
      if (has_it) time.inputs.insert(*axis);
    }
    for (const StateReport& state : description->states) survey.state_pairs.emplace_back(state.input, state.output);
  } else {
    survey.state_pairs = likely_state_pairs(editor);
  }
  survey.branch_inputs = branch_inputs(editor);
  std::erase_if(survey.branch_inputs, [&](const BranchInputReport& input) {
    return survey.is_a_state(input.name) || with_a_default.contains(input.name);
  });
  if (!survey.is_streamed) survey.time = find_time(model, survey);
  return survey;
}

}  // namespace scanify::inspection
