#include "src/stream/outputs.hpp"

#include "src/advice/flags.hpp"
#include "src/import/recurrence.hpp"
#include "src/stream/steps.hpp"

namespace scanify::stream {
namespace {

/// Adds a value to the report. A sequence must have no prefix.
Obstacle describe(const std::string& name, Flow& flow, StreamReport& report) {
  const bool is_causal = flow.lengths.ends_with_a_chunk();
  const Sequence* sequence = flow.sequence(name);
  int64_t flush = sequence != nullptr ? flow.flush_for(*sequence) : 0;
  if (const SoFar* so_far = flow.so_far(name)) flush = so_far->flush;
  const bool is_shifted = sequence != nullptr && (sequence->lead != 0 || flow.lengths.extra_steps(*sequence) != 0);
  if (is_causal && (flush > 0 || is_shifted)) return decline("it reads past the end of the chunk");
  if (sequence != nullptr) {
    if (sequence->outer != 1) {
      return decline("its axis {} holds a batch of sequences one after another", sequence->axis);
    }
    if (!is_causal && sequence->inner != 1) {
      return decline("its axis {} holds both time and a batch; fix the batch with {}", sequence->axis,
                     flags_to_fix(sequence->inner, flow.whole));
    }
    const std::optional<LengthFormula> formula = flow.lengths.formula_of(sequence->length);
    if (!formula) return decline("its length cannot be worked out");
    if (report.length) (*report.length)[name] = *formula;
    report.delay[name] = -sequence->lead;
  }
  report.outputs[name] = sequence != nullptr ? std::optional(sequence->axis) : std::nullopt;
  report.flush = std::max(report.flush, flush);
  return std::nullopt;
}

/// Makes the output hold the steps that belong to this chunk.
void bind_output(const std::string& name, Flow& flow) {
  if (flow.sequence(name) == nullptr || flow.whole.producer(name) == nullptr) return;
  const NodeProto copy = make_node("Identity", {name}, name);
  StreamedNode op(copy, flow);
  Sequence& sequence = flow.sequences.at(name);
  sequence = without_pending_front(op, sequence);
  if (sequence.outer == 1) sequence = delayed(op, sequence, 0);
  flow.f.bind(flow.f.value(sequence.chunk), name);
}

void declare_output(ValueInfoProto& output, Flow& flow) {
  const std::string& dim_name = flow.request.time.dim_name;
  const Sequence* sequence = flow.sequence(output.name());
  const Fact fact = flow.fact(output.name());
  if (!output.type().has_tensor_type() || !fact.shape) return;
  if (declared_fact(output).rank() != fact.rank()) {
    // Only the shape is taken, so any type will do, and the real one may be unknown.
    mutable_shape(output) = declare("", {Type::float32, fact.shape}).type().tensor_type().shape();
  }
  for (int axis = 0; axis < fact.rank(); ++axis) {
    auto& dim = *mutable_shape(output).mutable_dim(axis);
    if (sequence != nullptr && sequence->axis == axis && sequence->size_for(sequence->rate) == flow.lengths.unit()) {
      dim.set_dim_param(dim_name);
    } else if (flow.lengths.varies(fact.dim(axis)) || dim.dim_param() == dim_name) {
      dim.clear_value();
    }
  }
}

}  // namespace

StreamReport finish_outputs(Flow& flow) {
  const AdmittedLengths& admitted = flow.lengths.admitted();
  StreamReport report{.inputs = flow.request.time.by_input,
                      .multiple = flow.lengths.unit(),
                      .length_multiple = admitted.multiple,
                      .length_remainder = admitted.remainder()};
  if (!flow.lengths.ends_with_a_chunk()) report.length = std::map<std::string, LengthFormula>();
  GraphProto& graph = flow.f.editor().graph();
  for (const ValueInfoProto& output : graph.output()) {
    if (report.outputs.contains(output.name())) continue;
    try {
      bind_output(output.name(), flow);
      if (const Obstacle obstacle = describe(output.name(), flow, report)) fail("{}", obstacle->reason);
    } catch (const InputError& error) {
      fail("cannot stream output {}: {}", quote(output.name()), error.what());
    }
  }
  for (ValueInfoProto& output : *graph.mutable_output()) declare_output(output, flow);
  return report;
}

StreamReport with_outputs_of_layers(StreamReport report, Flow& flow) {
  for (const NodeProto& node : flow.f.editor().graph().node()) {
    for (int at = 0; at < node.output_size() && is_recurrence(node); ++at) {
      const Sequence* sequence = flow.sequence(node.output(at));
      // A last state that nothing reads goes on through the padding.
      const bool is_exact = flow.lengths.ends_with_a_chunk() || flow.whole.is_read(node.output(at));
      if (sequence != nullptr ? sequence->lead <= 0 : is_exact) describe(node.output(at), flow, report);
    }
  }
  return report;
}

}  // namespace scanify::stream
