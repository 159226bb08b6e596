#include "src/stream/visit.hpp"

#include "onnx_rewrite/factory/copy.hpp"
#include "src/import/recurrence.hpp"

namespace scanify::stream {

std::string node_text(const NodeProto& node) {
  return fmt::format("{} {}", printable(node.op_type()), quote(label_of(node)));
}

void fail_as_ambiguous(const std::string& reason) {
  fail("the model's length is frozen, and {}; export it with a free length, or with another one", reason);
}

Visit::Visit(const NodeProto& node, Flow& flow)
    : node(node), flow(flow), f(flow.f.section(short_name(label_of(node)))) {}

const Sequence* Visit::sequence_along(int operand, int64_t axis) const {
  const Sequence* own = sequence(operand);
  return own != nullptr && own->axis == checked_axis(axis, fact(operand).rank()) ? own : nullptr;
}

void Visit::require_steady(const std::string& name) const {
  if (const SoFar* so_far = flow.so_far(name)) {
    if (!so_far->obstacle.empty()) fail("it needs {}, and {}", so_far->source, so_far->obstacle);
    fail("it takes {} back into earlier steps, and that depends on the whole sequence, through {}", quote(name),
         so_far->source);
  }
  if (flow.sequence(name) != nullptr) fail("it reads all steps of {} at once", quote(name));
}

Value Visit::steady(int operand) {
  require_steady(input_of(node, operand));
  return f.value(input_of(node, operand));
}

Size Visit::traced_size(int operand, int64_t axis) const {
  return flow.traced ? flow.traced->fact(input_of(node, operand)).dim(axis) : kUnknown;
}

void Visit::read_as_length() const {
  warn(fmt::format("a constant that fits the frozen length of {} was taken to follow the length", flow.frozen_length));
}

Values Visit::add_copy(const NodeProto& like, const std::map<int, Value>& operands, bool takes_the_name) {
  Nodes nodes;
  NodeProto& original = *nodes.Add() = like;
  for (const auto& [place, value] : operands) set_input(original, place, "");
  for_each_read(original, [&](const std::string& name) { require_steady(name); });

  Renames renames;
  if (!takes_the_name) {
    nodes = fresh_copy(nodes, renames, f);
  } else {
    if (is_recurrence(node)) original.set_name(label_of(node));  // --keep and the report go by it.
    for (std::string& output : *original.mutable_output()) output = output.empty() ? "" : f.fresh_for_copy(output);
  }
  NodeProto& copy = nodes[0];
  for (const auto& [place, value] : operands) set_input(copy, place, f.name_of(value));
  Values results;
  for (const std::string& output : copy.output()) results.push_back(f.value(output));
  f.add(std::move(copy));
  return results;
}

void Visit::record_causes(Sequence& result) const {
  const std::string self = node_text(node);
  result.shortened_by = result.lead < 0 ? self : "";
  result.extended_by = result.lead < result.extra ? self : "";
  result.resized_by = self;
  for (int at = node.input_size() - 1; at >= 0; --at) {
    const Sequence* source = sequence(at);
    if (source == nullptr || source->repeats) continue;
    if (result.lead < 0 && source->lead < 0) result.shortened_by = source->shortened_by;
    if (result.lead < result.extra && source->lead < source->extra) result.extended_by = source->extended_by;
    if (result.extra * source->rate == source->extra * result.rate) result.resized_by = source->resized_by;
  }
}

/// At the frozen length, the value must have the shape that it had. Otherwise a constant was misread.
void Visit::check_against_trace(const std::string& name) const {
  if (!flow.traced || flow.frozen_length % flow.unit != 0) return;
  Sizes shape = flow.fact(name).shape.value_or(Sizes());
  for (Size& size : shape) size = size.with(lengths.units(), flow.frozen_length / flow.unit);
  if (!flow.traced->fact(name).allows(shape)) fail_as_ambiguous("its shape does not follow from that length");
  if (!flow.traced->fact(name).shape) flow.traced->remember(name, {flow.fact(name).type, shape});
}

void Visit::give(int output, Sequence sequence) {
  if (output_of(node, output).empty()) return;
  record_causes(sequence);
  flow.define(node.output(output), sequence);
  check_against_trace(node.output(output));
}

void Visit::give_so_far(int output, const Value& value) {
  if (output_of(node, output).empty()) return;
  f.bind(value, node.output(output));
  SoFar& result = flow.so_far_values[node.output(output)] = {node_text(node)};
  for (int at = 0; at < node.input_size(); ++at) {
    if (sequence(at) != nullptr) result.traced_steps = traced_size(at, sequence(at)->axis).if_known().value_or(0);
  }
}

}  // namespace scanify::stream
