#include "src/stream/outputs.hpp"

#include "src/stream/steps.hpp"

namespace scanify::stream {
namespace {

/// The steps that belong to this chunk.
Value steps_of_output(StreamedNode& op, const Sequence& sequence) {
  if (sequence.lead < 0) fail("{}", op.flow.look_ahead(sequence, -sequence.lead));
  if (sequence.extra != 0) {
    fail("{} leaves it {} {} than the chunks would join to; cut or pad it to follow the input's length",
         sequence.resized_by, counted(std::abs(sequence.extra), "step"), sequence.extra > 0 ? "longer" : "shorter");
  }
  if (sequence.outer != 1) fail("its axis {} holds a batch of sequences one after another", sequence.axis);
  return op.f.value(delayed(op, sequence, 0).chunk);
}

void declare_output(ValueInfoProto& output, Flow& flow, const std::string& dim_name) {
  const Fact fact = flow.fact(output.name());
  if (!output.type().has_tensor_type() || !fact.shape) return;
  if (declared_fact(output).rank() != fact.rank()) {
    // Only the shape is taken, so any type will do, and the real one may be unknown.
    mutable_shape(output) = declare("", {Type::float32, fact.shape}).type().tensor_type().shape();
  }
  for (int axis = 0; axis < fact.rank(); ++axis) {
    auto& dim = *mutable_shape(output).mutable_dim(axis);
    if (fact.dim(axis) == flow.lengths.units() * flow.unit && flow.sequence(output.name()) != nullptr) {
      dim.set_dim_param(dim_name);
    } else if (flow.lengths.varies(fact.dim(axis)) || dim.dim_param() == dim_name) {
      dim.clear_value();
    }
  }
}

}  // namespace

std::map<std::string, std::optional<int64_t>> finish_outputs(Flow& flow, const std::string& dim_name) {
  std::map<std::string, std::optional<int64_t>> axes;
  for (ValueInfoProto& output : *flow.f.editor().graph().mutable_output()) {
    const std::string& name = output.name();
    const Sequence* sequence = flow.sequence(name);
    declare_output(output, flow, dim_name);
    if (!axes.emplace(name, sequence != nullptr ? std::optional(sequence->axis) : std::nullopt).second) continue;
    try {
      const SoFar* so_far = flow.so_far(name);
      if (so_far != nullptr && !so_far->obstacle.empty()) fail("it needs {}, and {}", so_far->source, so_far->obstacle);
      if (sequence == nullptr || flow.whole.producer(name) == nullptr) continue;
      const NodeProto copy = make_node("Identity", {name}, name);
      StreamedNode op(copy, flow);
      flow.f.bind(flow.f.value(steps_of_output(op, *sequence).name), name);
    } catch (const InputError& error) {
      fail("cannot stream output {}: {}", quote(name), error.what());
    }
  }
  return axes;
}

}  // namespace scanify::stream
