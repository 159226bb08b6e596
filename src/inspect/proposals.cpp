#include "src/inspect/proposals.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/fact.hpp"
#include "src/advice/control_inputs.hpp"
#include "src/report/table.hpp"
#include "src/state/states.hpp"

namespace scanify::inspection {
namespace {

using GivenSize = ShapeOption::value_type;

bool is_a_number(const GivenSize& size) { return std::holds_alternative<int64_t>(size); }

std::string size_text(const GivenSize& size) {
  if (size == GivenSize(kUsersChoice) || size == GivenSize(kUsersCount)) return "?";
  return number_or_name(size);
}

/// A name for a dimension that none of the inputs has yet.
std::string unused_name(std::string name, const Survey& survey) {
  const auto has_it = [&](const ValueInfoProto& input) {
    return std::ranges::count(describe_shape(input), GivenSize(name)) > 0;
  };
  while (std::ranges::any_of(survey.inputs, has_it)) name += "_";
  return name;
}

/// The shape as --shape takes it, which needs a name for each dynamic dimension.
ShapeOption shape_with_names(const ValueInfoProto& input, const Survey& survey) {
  ShapeOption shape = describe_shape(input);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (is_a_number(shape[axis]) || names_a_size(std::get<std::string>(shape[axis]))) continue;
    shape[axis] = unused_name(axis == survey.time_axis_of(input.name()) ? "T" : "N", survey);
  }
  return shape;
}

void fix_sizes_of(const ValueInfoProto& input, const Survey& survey, int64_t length, Options& options) {
  const ShapeOption declared = describe_shape(input);
  const std::optional<int64_t> time = survey.time_axis_of(input.name());
  const bool has_dynamic_time = time && !is_a_number(declared[*time]);
  const int64_t others =
      std::ssize(declared) - std::ranges::count_if(declared, is_a_number) - (has_dynamic_time ? 1 : 0);
  ShapeOption shape = shape_with_names(input, survey);
  std::map<std::string, int64_t> dims;
  bool needs_a_shape = false;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool gives_a_chunk = axis == time && !options.stream.empty();
    if ((is_a_number(declared[axis]) && !gives_a_chunk) || (axis == time && length == kLeftDynamic)) continue;
    const int64_t unless_time = others == 1 && survey.time ? 1 : kUsersChoice;
    const int64_t size = axis == time ? length : unless_time;
    const bool has_a_name = !is_a_number(declared[axis]) && names_a_size(std::get<std::string>(declared[axis]));
    if (has_a_name) dims[std::get<std::string>(declared[axis])] = size;
    needs_a_shape = needs_a_shape || !has_a_name;
    shape[axis] = size;
  }
  if (needs_a_shape) options.shapes[input.name()] = shape;
  if (!needs_a_shape) options.dims.insert(dims.begin(), dims.end());
}

/// Any axis of size 1 but time can hold rows. This picks the one that a reader expects.
std::optional<int64_t> batch_axis_of(const ValueInfoProto& input, const Survey& survey) {
  const Fact fact = declared_fact(input);
  const std::optional<int64_t> time = survey.time_axis_of(input.name());
  const bool is_like_a_layers_state = survey.is_a_state(input.name()) && fact.rank() == 3 && fact.dim(1) == 1;
  if (is_like_a_layers_state) return 1;
  for (int64_t axis = 0; axis + 1 < fact.rank(); ++axis) {
    if (axis != time && fact.dim(axis) == 1) return axis;
  }
  const bool has_rows_of_frames = time && *time < 2 && fact.rank() == 3;
  return has_rows_of_frames ? std::optional(1 - *time) : std::nullopt;
}

/// It is empty unless every input that brings data or a state has a fixed batch.
std::map<std::string, int64_t> traced_batch_axes(const Survey& survey) {
  std::map<std::string, int64_t> axes;
  for (const ValueInfoProto& input : survey.inputs) {
    if (survey.picks_a_branch(input.name())) continue;
    const Fact fact = declared_fact(input);
    const std::optional<int64_t> axis = batch_axis_of(input, survey);
    const auto dynamic =
        std::ranges::count_if(fact.shape.value_or(Sizes()), [](const Size& size) { return !is_known(size); });
    const std::optional<int64_t> time = survey.time_axis_of(input.name());
    if (!axis || dynamic > (time && !is_known(fact.dim(*time)) ? 1 : 0)) return {};
    axes[input.name()] = *axis;
  }
  return axes;
}

Options with_name_for(const std::map<std::string, int64_t>& axes, const std::string& name, Options options,
                      const Survey& survey) {
  for (const ValueInfoProto& input : survey.inputs) {
    if (!axes.contains(input.name())) continue;
    ShapeOption& shape = options.shapes.emplace(input.name(), shape_with_names(input, survey)).first->second;
    shape.at(axes.at(input.name())) = unused_name(name, survey);
  }
  return options;
}

}  // namespace

Options with_branches_picked(Options options, const Survey& survey) {
  for (const BranchInputReport& input : survey.branch_inputs) options.set[input.name] = value_to_offer(input);
  return options;
}

Options with_fixed_sizes(Options options, const Survey& survey, int64_t length) {
  for (const ValueInfoProto& input : survey.inputs) fix_sizes_of(input, survey, length, options);
  return options;
}

std::vector<Options> ways_to_free_sizes(const Options& options, const Survey& survey) {
  const std::map<std::string, int64_t> batch = traced_batch_axes(survey);
  std::vector<Options> ways;
  if (survey.time && survey.has_a_traced_length()) {
    const Options any_length = with_name_for(survey.time->inputs, "T", options, survey);
    if (!batch.empty()) ways.push_back(with_name_for(batch, "N", any_length, survey));
    ways.push_back(any_length);
  }
  if (!batch.empty() && !survey.is_streamed) ways.push_back(with_name_for(batch, "N", options, survey));
  return ways;
}

Options with_stand_ins(Options options, int64_t size) {
  constexpr int64_t kFewCalls = 2;
  for (auto& [name, given] : options.dims) {
    if (given == kUsersChoice) given = size;
    if (given == kUsersCount) given = kFewCalls;
  }
  for (auto& [input, shape] : options.shapes) std::ranges::replace(shape, GivenSize(kUsersChoice), GivenSize(size));
  for (auto& [input, value] : options.set) value = value == "?" ? "1" : value;
  return options;
}

std::vector<std::string> flags_of(const Options& options) {
  std::vector<std::string> flags;
  const auto add = [&](const char* flag, const std::string& name, const std::string& value) {
    flags.insert(flags.end(), {flag, fmt::format("{}={}", name, value)});
  };
  for (const std::string& axis : options.stream) flags.insert(flags.end(), {"--stream", axis});
  if (options.sequence) flags.emplace_back("--sequence");
  for (const auto& [input, output] : options.states) add("--state", input, output);
  for (const auto& [input, value] : options.set) add("--set", input, value);
  for (const auto& [name, size] : options.dims) add("--dim", name, size_text(size));
  for (const auto& [input, shape] : options.shapes) {
    std::vector<std::string> sizes(shape.size());
    std::ranges::transform(shape, sizes.begin(), size_text);
    add("--shape", input, fmt::to_string(fmt::join(sizes, ",")));
  }
  if (options.target) flags.insert(flags.end(), {"--target", *options.target});
  return flags;
}

}  // namespace scanify::inspection
