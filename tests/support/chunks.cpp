#include "tests/support/chunks.hpp"

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/file/load.hpp"
#include "src/runtime/session.hpp"

namespace scanify {

NamedTensors zero_states(const Converted& result, int64_t batch) {
  NamedTensors states;
  for (const StateReport& state : result.report.states) {
    Shape shape;
    for (const auto& size : state.shape) {
      const auto* name = std::get_if<std::string>(&size);
      const int64_t free_size = name != nullptr && *name == "?" ? 1 : batch;
      shape.push_back(name != nullptr ? free_size : std::get<int64_t>(size));
    }
    const auto input = std::ranges::find(result.model.graph().input(), state.input, &ValueInfoProto::name);
    CHECK(name_of(declared_fact(*input).type) == state.type);
    states.emplace(state.input, scalar(declared_fact(*input).type, 0).broadcast(shape));
  }
  return states;
}

namespace {

constexpr double kLargestFloat = 3e38;

Tensor with_padding(const Tensor& steps, int64_t axis, int64_t total, double value) {
  Shape missing = steps.shape();
  missing[axis] = total - missing[axis];
  if (missing[axis] == 0) return steps;
  return concat({steps, scalar(steps.type(), is_floating(steps.type()) ? value : 1e6).broadcast(missing)}, axis);
}

int64_t length_by(const LengthFormula& formula, int64_t length) {
  for (const auto& [times, plus, over] : formula) length = ((length * times) + plus) / over;
  return length;
}

}  // namespace

NamedTensors in_chunks(const Converted& result, const NamedTensors& feeds, const Ints& lengths,
                       std::optional<int64_t> batch) {
  if (!has_runtime()) return {};
  const StreamReport stream = result.report.stream.value_or(StreamReport());
  REQUIRE(!stream.inputs.empty());
  const auto& [first_input, first_axis] = *stream.inputs.begin();
  const Shape& shape = feeds.at(first_input).shape();
  const int64_t steps = shape[first_axis];
  // Rounding up no further than a chunk must shows a flush that is too short.
  const int64_t unit = lengths.size() == 1 ? lengths[0] : stream.multiple;
  const int64_t total = stream.length ? (steps + stream.flush + unit - 1) / unit * unit : steps;
  std::map<std::string, int64_t> axes = stream.inputs;
  NamedTensors whole = feeds;
  for (const auto& [name, axis] : axes) whole.at(name) = with_padding(feeds.at(name), axis, total, kLargestFloat);
  if (stream.present) {
    whole.emplace(*stream.present, with_padding(scalar(Type::float32, 1).broadcast({steps}), 0, total, 0));
    axes[*stream.present] = 0;
  }

  Session session(parse_model(result.model.SerializeAsString()));
  NamedTensors chunk = whole;
  chunk.merge(zero_states(result, batch.value_or(shape[0])));
  NamedLists parts;
  for (int64_t start = 0, turn = 0; start < total; ++turn) {
    const int64_t length = std::min(lengths[turn % lengths.size()], total - start);
    for (const auto& [name, axis] : axes) chunk.at(name) = whole.at(name).slice(axis, start, length);
    const NamedTensors outputs = tensors_in(session.run(chunk));
    for (const StateReport& state : result.report.states) chunk.at(state.input) = outputs.at(state.output);
    for (const auto& [name, axis] : stream.outputs) parts[name].push_back(outputs.at(name));
    start += length;
  }
  NamedTensors joined;
  for (const auto& [name, axis] : stream.outputs) {
    Tensor output = axis ? concat(parts[name], *axis) : parts[name].back();
    if (axis && stream.length) {
      const int64_t length = length_by(stream.length->at(name), steps);
      REQUIRE(stream.delay.at(name) + length <= output.shape()[*axis]);
      output = output.slice(*axis, stream.delay.at(name), length);
    }
    joined.emplace(name, output);
  }
  return joined;
}

Converted check_chunks(const ModelProto& model, const ModelProto& whole, const NamedTensors& feeds,
                       const Options& options, Ints multiples) {
  Converted result = checked(model, options);
  for (int64_t& length : multiples) length *= result.report.stream.value_or(StreamReport()).multiple;
  if (options.dims.contains("T")) multiples = {options.dims.at("T")};
  check_close(in_chunks(result, feeds, multiples), tensors_in(run_lists(whole, feeds, Optimization::none)), 1e-4);
  return result;
}

ModelProto along_time(const std::string& nodes, const std::string& steps, NamedTensors constants, int opset,
                      int64_t batch) {
  const std::string text = with_lists_named(nodes, constants);
  ModelProto model =
      model_of(fmt::format("g (float[{},4,{}] X) => (float Y) {{ {} }}", batch, steps, text), constants, opset);
  return edited(model, [](Editor& editor) {
    Scope scope(editor);
    const Fact fact = scope.fact("Y");
    *editor.graph().mutable_output(0) = declare("Y", {fact.type, Sizes(fact.shape ? fact.rank() : 3)});
  });
}

std::string states_of(const Converted& result) {
  std::vector<std::string> states;
  for (const StateReport& state : result.report.states) {
    std::vector<std::string> sizes;
    for (const auto& size : state.shape) {
      sizes.push_back(std::visit([](const auto& each) { return fmt::to_string(each); }, size));
    }
    states.push_back(fmt::format("{}[{}]", state.state, fmt::join(sizes, ",")));
  }
  std::ranges::sort(states);
  return fmt::to_string(fmt::join(states, " "));
}

}  // namespace scanify
