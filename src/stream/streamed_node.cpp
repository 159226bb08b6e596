#include "src/stream/streamed_node.hpp"

#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/tags.hpp"
#include "src/import/recurrence.hpp"
#include "src/stream/finite.hpp"

namespace scanify::stream {

StreamedNode::StreamedNode(const NodeProto& node, Flow& flow)
    : node(node), flow(flow), f(flow.f.section(short_name(label_of(node)))) {}

const Sequence* StreamedNode::sequence_along(int operand, int64_t axis) const {
  const Sequence* own = sequence(operand);
  return own != nullptr && own->axis == checked_axis(axis, fact(operand).rank()) ? own : nullptr;
}

void StreamedNode::require_steady(const std::string& name) const {
  if (const SoFar* so_far = flow.so_far(name)) {
    if (so_far->final_after) {
      fail("it needs {} in its first call, but {} takes that from steps that may come later", quote(name),
           so_far->source);
    }
    fail("it needs {} for each frame, and that depends on the whole sequence, through {}", quote(name), so_far->source);
  }
  if (flow.sequence(name) != nullptr) fail("it reads all steps of {} at once", quote(name));
}

Value StreamedNode::steady(int operand) {
  require_steady(input_of(node, operand));
  return f.value(input_of(node, operand));
}

Values StreamedNode::add_copy(const NodeProto& like, const std::map<int, Value>& operands, bool takes_the_name) {
  Nodes nodes;
  NodeProto& original = *nodes.Add() = like;
  for (const auto& [place, value] : operands) set_input(original, place, "");
  for_each_read(original, [&](const std::string& name) { require_steady(name); });

  Renames renames;
  if (!takes_the_name) {
    nodes = fresh_copy(nodes, renames, f);
    remove_tags(nodes[0]);  // It is a node of its own.
  } else {
    if (is_recurrence(node)) original.set_name(label_of(node));
    for (std::string& output : *original.mutable_output()) output = output.empty() ? "" : f.fresh_for_copy(output);
  }
  NodeProto& copy = nodes[0];
  for (const auto& [place, value] : operands) set_input(copy, place, f.name_of(value));
  Values results;
  for (const std::string& output : copy.output()) results.push_back(f.value(output));
  f.add(std::move(copy));
  return results;
}

void StreamedNode::give(int output, Sequence sequence) {
  if (output_of(node, output).empty()) return;
  sequence.is_finite = sequence.is_finite && keeps_values_finite(node, flow);
  flow.define(node.output(output), sequence);
}

void StreamedNode::give_so_far(int output, const Value& value, const Sequence* source) {
  if (output_of(node, output).empty()) return;
  f.bind(value, node.output(output));
  flow.so_far_values[node.output(output)] = {.source = node_text(node),
                                             .flush = source != nullptr ? flow.flush_for(*source) : 0};
}

}  // namespace scanify::stream
