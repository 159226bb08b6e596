#include "src/stream/own_states.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "src/import/layer/layer.hpp"
#include "src/stream/streamed_node.hpp"

namespace scanify::stream {
namespace {

[[noreturn]] void refuse_to_feed_back(const std::string& state, std::string_view reader) {
  fail(
      "{} needs the state {} as it was before the first chunk, so that cannot be fed back; leave out its --state, and "
      "give it the same value in every call",
      reader, quote(state));
}

/// Whether the node is a kernel that uses up exactly this many steps in front of its data.
bool uses_up(const NodeProto& node, int64_t steps, int64_t axis, Scope& scope) {
  if (!has_window(node) || axis < 2 || pads_to_same(node)) return false;
  const Window window = read_window(node, axis, scope);
  const int64_t cropped = is_op(node, "ConvTranspose") ? steps : 0;
  return window.extent() == steps + window.stride && window.pad_before == cropped && window.pad_after == cropped &&
         (cropped == 0 || window.stride == 1);
}

bool starts_with_the_chunk(StreamedNode& op, const Sequence* sequence) {
  return sequence != nullptr && op.lengths.ends_with_a_chunk() && sequence->lead == 0 && !sequence->is_folded() &&
         sequence->pending_front.steps == 0 && op.lengths.extra_steps(*sequence) == 0;
}

}  // namespace

OwnStates::OwnStates(const StatePairs& pairs, Graph& whole)
    : whole_(whole), pieces_(pairs.empty() ? Nodes() : whole.editor().graph().node(), pairs, whole) {
  for (const auto& [input, output] : pairs) {
    if (before_reshapes(output, whole) != input) read_states_[input] = input;
  }
}

void OwnStates::pass_through(const NodeProto& node) {
  if (read_states_.empty() || is_any_op(node, {"Shape", "Size"})) return;
  for (const std::string& name : reads(node)) {
    if (!read_states_.contains(name)) continue;
    const std::string state = read_states_.at(name);
    for (const std::string& output : node.output()) read_states_[output] = state;
  }
  read_states_.erase("");
}

void OwnStates::require_steady_outputs(const GraphProto& graph) const {
  for (const ValueInfoProto& output : graph.output()) {
    if (!read_states_.contains(output.name())) continue;
    refuse_to_feed_back(read_states_.at(output.name()), "the output " + quote(output.name()));
  }
}

bool OwnStates::continues_recurrence(StreamedNode& op, int operand) {
  const NodeProto& node = op.node;
  const bool is_a_scan = is_op(node, "Scan");
  if (!is_a_scan && !is_layer(node)) return false;
  const std::vector<NodeState> states = states_of(node, whole_);
  const auto state = std::ranges::find(states, operand, &NodeState::input);
  if (state == states.end() || output_of(node, state->output).empty()) return false;

  bool runs_along_time = false;
  for (int at = 0; at < node.input_size(); ++at) {
    const Sequence* sequence = op.sequence(at);
    if (sequence == nullptr) continue;
    const int64_t axis = is_a_scan ? listed_int(node, "scan_input_axes", at - std::ssize(states)) : time_axis_of(node);
    runs_along_time = op.sequence_along(at, axis) != nullptr;
    // With steps in front, each call would run through those again.
    if (!runs_along_time || sequence->lead > 0) return false;
  }
  return runs_along_time && pieces_.is_next_of(node.input(operand), node.output(state->output));
}

/// Whether the node takes as many last steps as the state has, and those are the next state.
bool OwnStates::is_next_as_last_steps(const NodeProto& reader, const std::string& state, int64_t axis) {
  const std::vector<AxisSlice> slices = read_slice(reader, whole_);
  const Fact fact = whole_.fact(state);
  if (slices.size() != 1 || !is_known(slices[0].axis) || !is_known(fact.dim(axis))) return false;
  AxisSlice rest = slices[0];
  const bool starts_there = std::exchange(rest.start, 0) == -fact.dim(axis).number();
  return starts_there && rest.takes_all(kUnknown) && checked_axis(rest.axis.number(), fact.rank()) == axis &&
         pieces_.is_next_of(state, reader.output(0));
}

bool OwnStates::continues_history(StreamedNode& op) {
  const NodeProto& node = op.node;
  if (!is_op(node, "Concat") || node.input_size() != 2 || whole_.is_output(node.output(0))) return false;
  const Sequence* data = op.sequence_along(1, int_attribute(node, "axis", 0));
  if (!starts_with_the_chunk(op, data)) return false;
  const int64_t steps = whole_.fact(node.input(0)).dim(data->axis).if_known().value_or(0);
  bool gives_the_next = false;
  for (const NodeProto* reader : whole_.consumers(node.output(0))) {
    const bool is_next = is_next_as_last_steps(*reader, node.input(0), data->axis);
    if (!is_next && !uses_up(*reader, steps, data->axis, whole_)) return false;
    gives_the_next = gives_the_next || is_next;
  }
  return gives_the_next;
}

bool OwnStates::takes_over_total(StreamedNode& op) {
  const std::string& sums = op.node.output(0);
  const Sequence* data = op.sequence(0);
  const std::vector<const NodeProto*> readers = whole_.consumers(sums);
  if (!starts_with_the_chunk(op, data) || int_attribute(op.node, "exclusive", 0) != 0 || whole_.is_output(sums) ||
      readers.size() != 1 || !is_op(*readers[0], "Add")) {
    return false;
  }
  const NodeProto& add = *readers[0];
  const std::string& total = other_operand(add, sums);
  const Fact fact = whole_.fact(total);
  const auto gives_the_next = [&](const NodeProto* reader) {
    return is_next_as_last_steps(*reader, total, data->axis);
  };
  const bool is_taken_over = fact.dim(data->axis) == 1 && fact.rank() == whole_.fact(sums).rank() &&
                             std::ranges::any_of(whole_.consumers(add.output(0)), gives_the_next);
  if (is_taken_over) adds_of_totals_.insert(add.output(0));
  return is_taken_over;
}

void OwnStates::require_continued(StreamedNode& op) {
  if (read_states_.empty()) return;
  for (const std::string& name : reads(op.node)) {
    if (!read_states_.contains(name)) continue;
    const auto operand = static_cast<int>(std::ranges::find(op.node.input(), name) - op.node.input().begin());
    const bool is_read_once = std::ranges::count(reads(op.node), name) == 1 && operand < op.node.input_size();
    const bool continues =
        is_read_once && (continues_recurrence(op, operand) || (operand == 0 && continues_history(op)) ||
                         adds_of_totals_.contains(output_of(op.node, 0)));
    if (!continues) refuse_to_feed_back(read_states_.at(name), "it");
    continued_.insert(name);
  }
}

}  // namespace scanify::stream
