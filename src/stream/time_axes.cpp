#include "src/stream/time_axes.hpp"

#include <algorithm>
#include <charconv>

#include "onnx_rewrite/graph/walk.hpp"

namespace scanify::stream {
namespace {

const auto& declared_dims(const ValueInfoProto& info) { return info.type().tensor_type().shape().dim(); }

/// Gives a text such as "'x' [batch, 20, 65]".
std::string inputs_as_text(const GraphProto& graph) {
  constexpr int kMostShown = 8;
  std::vector<std::string> inputs;
  for (int at = 0; at < std::min(graph.input_size(), kMostShown); ++at) {
    std::vector<std::string> dims;
    for (const auto& dim : declared_dims(graph.input(at))) {
      const std::string name = dim.dim_param().empty() ? "?" : printable(dim.dim_param());
      dims.push_back(dim.has_dim_value() ? std::to_string(dim.dim_value()) : name);
    }
    inputs.push_back(fmt::format("{} [{}]", quote(graph.input(at).name()), fmt::join(dims, ", ")));
  }
  return inputs.empty() ? "it has no inputs" : fmt::format("its inputs are {}", fmt::join(inputs, ", "));
}

void add_axis(TimeAxes& time, const std::string& input, int64_t axis) {
  if (const int64_t first = time.by_input.emplace(input, axis).first->second; first != axis) {
    fail("--stream finds two time axes in input {}, {} and {}; an input can be cut along only one", quote(input), first,
         axis);
  }
}

/// Returns whether any input has the dimension.
bool add_axes_named(TimeAxes& time, const GraphProto& graph, const std::string& name) {
  bool is_found = false;
  for (const ValueInfoProto& input : graph.input()) {
    for (int axis = 0; axis < declared_dims(input).size(); ++axis) {
      if (declared_dims(input)[axis].dim_param() != name || !names_a_size(name)) continue;
      add_axis(time, input.name(), axis);
      is_found = true;
    }
  }
  if (is_found && time.dim_name.empty()) time.dim_name = name;
  return is_found;
}

void add_axis_of_input(TimeAxes& time, const GraphProto& graph, const std::string& request) {
  const size_t equals = request.rfind('=');
  const auto input = std::ranges::find(graph.input(), request.substr(0, equals), &ValueInfoProto::name);
  if (equals == std::string::npos || input == graph.input().end()) {
    fail("--stream {} names neither a dimension nor INPUT=AXIS of the model; {}", quote(request),
         inputs_as_text(graph));
  }
  if (!declared_fact(*input).shape) fail("input {} declares no shape; declare its axes", quote(input->name()));
  const int rank = declared_dims(*input).size();
  int axis = 0;
  const auto [end, error] = std::from_chars(request.data() + equals + 1, request.data() + request.size(), axis);
  if (error != std::errc() || end != request.data() + request.size() || axis < -rank || axis >= rank) {
    fail("--stream {} names no axis of that input; {}", quote(request), inputs_as_text(graph));
  }
  axis = (axis + rank) % rank;
  add_axis(time, input->name(), axis);
  add_axes_named(time, graph, declared_dims(*input)[axis].dim_param());
}

std::optional<int64_t> traced_length_of(const TimeAxes& time, const GraphProto& graph) {
  std::optional<int64_t> traced;
  for (const ValueInfoProto& input : graph.input()) {
    const auto axis = time.by_input.find(input.name());
    const Size length = axis != time.by_input.end() ? declared_fact(input).dim(axis->second) : kUnknown;
    if (!is_known(length)) continue;
    if (length.number() < 2) {
      fail("input {} has {} on axis {}, so there is nothing to cut into chunks", quote(input.name()),
           counted(length.number(), "step"), axis->second);
    }
    if (traced && traced != length.number()) {
      fail("the inputs that --stream names have {} and {} steps; they must have one length", *traced, length.number());
    }
    traced = length.number();
  }
  return traced;
}

class DimNames {
 public:
  explicit DimNames(const GraphProto& graph) {
    for (const auto* infos : {&graph.input(), &graph.output(), &graph.value_info()}) {
      for (const ValueInfoProto& info : *infos) {
        for (const auto& dim : declared_dims(info)) taken_.insert(dim.dim_param());
      }
    }
  }

  std::string fresh(std::string name) {
    while (!taken_.insert(name).second) name += '_';
    return name;
  }

 private:
  NameSet taken_;
};

}  // namespace

TimeAxes make_time_axes_dynamic(GraphProto& graph, const std::vector<std::string>& requests) {
  TimeAxes time;
  for (const std::string& request : requests) {
    if (!add_axes_named(time, graph, request)) add_axis_of_input(time, graph, request);
  }
  NameSet seen;
  for (const ValueInfoProto& input : graph.input()) {
    if (time.by_input.contains(input.name()) && !seen.insert(input.name()).second) {
      fail("two inputs are called {}", quote(input.name()));
    }
  }
  for (const TensorProto& tensor : graph.initializer()) {
    if (time.by_input.contains(tensor.name())) {
      fail("input {} has a default, so it cannot be cut", quote(tensor.name()));
    }
  }
  time.traced_length = traced_length_of(time, graph);

  DimNames names(graph);
  if (time.dim_name.empty()) time.dim_name = names.fresh("T");
  set_length(graph, time, std::nullopt);
  for (ValueInfoProto& input : *graph.mutable_input()) {
    for (int axis = 0; axis < declared_dims(input).size(); ++axis) {
      if (is_known(declared_fact(input).dim(axis)) || names_a_size(declared_dims(input)[axis].dim_param())) continue;
      mutable_shape(input).mutable_dim(axis)->set_dim_param(names.fresh(fmt::format("{}_axis{}", input.name(), axis)));
    }
  }
  return time;
}

void set_length(GraphProto& graph, const TimeAxes& time, std::optional<int64_t> length) {
  for (ValueInfoProto& input : *graph.mutable_input()) {
    const auto axis = time.by_input.find(input.name());
    if (axis == time.by_input.end()) continue;
    auto& dim = *mutable_shape(input).mutable_dim(static_cast<int>(axis->second));
    if (length) {
      dim.set_dim_value(*length);
    } else {
      dim.set_dim_param(time.dim_name);
    }
  }
}

}  // namespace scanify::stream
