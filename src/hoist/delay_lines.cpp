#include <algorithm>
#include <limits>

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "src/hoist/rules.hpp"

namespace scanify::hoist {
namespace {

/// The places from `first` to before `second`.
using Stretch = std::pair<int64_t, int64_t>;

/// The stretch of its operand that a Slice takes along the axis. It gives nothing if the Slice does anything else.
std::optional<Stretch> sliced_stretch(const NodeProto& node, int64_t axis, Scope& scope) {
  const std::optional<AxisRange> sliced = only_sliced_axis(node, scope);
  if (!sliced || sliced->axis != axis || sliced->count < 1) return std::nullopt;
  return Stretch{sliced->first, sliced->first + sliced->count};
}

/// The Concat that appends something to the state, or to a Slice of it.
const NodeProto* find_append(const std::string& state, Graph& body) {
  std::vector<std::string> fronts{state};
  for (const NodeProto* reader : body.consumers(state)) {
    if (is_op(*reader, "Slice")) fronts.push_back(reader->output(0));
  }
  for (const std::string& front : fronts) {
    for (const NodeProto* reader : body.consumers(front)) {
      if (is_op(*reader, "Concat") && reader->input_size() == 2 && reader->input(0) == front) return reader;
    }
  }
  return nullptr;
}

using Stretches = std::map<std::string, Stretch>;

std::optional<Stretch> stretch_of_result(const NodeProto& node, const Stretches& known, int64_t axis, Scope& scope) {
  if (!known.contains(input_of(node, 0))) return std::nullopt;
  Stretch stretch = known.at(node.input(0));
  if (const std::optional<Stretch> part = sliced_stretch(node, axis, scope)) {
    return Stretch{stretch.first + part->first, stretch.first + part->second};
  }
  const bool joins_along_the_axis = is_op(node, "Concat") && NodeView{node, scope}.axis(0) == axis;
  if (!is_op(node, "Identity") && !joins_along_the_axis) return std::nullopt;
  for (int at = 1; at < node.input_size(); ++at) {
    const auto next = known.find(node.input(at));
    if (next == known.end() || next->second.first != stretch.second) return std::nullopt;
    stretch.second = next->second.second;
  }
  return stretch;
}

/// Adds the values that are stretches of the same line as those that are known.
void add_stretches(Stretches& known, int64_t axis, Graph& body) {
  std::vector<std::string> open;
  for (const auto& [name, stretch] : known) open.push_back(name);
  for (size_t at = 0; at < open.size(); ++at) {
    for (const NodeProto* reader : body.consumers(open[at])) {
      const std::optional<Stretch> stretch = stretch_of_result(*reader, known, axis, body);
      if (stretch && known.emplace(reader->output(0), *stretch).second) open.push_back(reader->output(0));
    }
  }
}

/// How far the result of a kernel moves at each step. It gives nothing unless each of its places depends only on places
/// of the stretch, and never on padding in their stead.
std::optional<int64_t> hop_behind_kernel(const NodeView& op, const Windows& data) {
  if (data.axis < 2 || pads_to_same(op.node) || int_attribute(op.node, "ceil_mode", 0) != 0 ||
      op.node.output_size() > 1 || find_attribute(op.node, "output_shape") != nullptr) {
    return std::nullopt;
  }
  const Window window = read_window(op.node, data.axis, op.scope);
  if (!is_known(window.extent())) return std::nullopt;
  if (is_op(op.node, "ConvTranspose")) {
    const int64_t overlap = window.extent().number() - window.stride;
    const bool is_cropped = window.pad_before >= overlap && window.pad_after - window.output_padding >= overlap;
    return is_cropped ? std::optional(data.hop * window.stride) : std::nullopt;
  }
  const bool fits = window.pad_before == 0 && window.pad_after == 0 && data.hop % window.stride == 0;
  return fits ? std::optional(data.hop / window.stride) : std::nullopt;
}

void run_on_lines(const NodeProto& node, const Ints& axes, int64_t length, int64_t hop, AllSteps& steps) {
  Values inputs;
  for (const std::string& name : node.input()) {
    inputs.push_back(steps.is_shared(name) ? steps.f.value(name) : steps.windows(name)->line);
  }
  const Values results = steps.f.copy(node, inputs);
  for (int at = 0; at < node.output_size(); ++at) {
    if (results[at]) steps.define(node.output(at), {results[at], axes.at(at), length, hop});
  }
}

/// Whether the operands are all such windows along the linked axes, or the same for all places.
bool are_in_line(const NodeView& op, const AxisLink& link, const Windows& first, const AllSteps& steps) {
  for (int at = 0; at < op.node.input_size(); ++at) {
    const std::optional<int64_t> linked = link.inputs[at];
    if (const Windows* own = steps.windows(op.node.input(at))) {
      if (linked != own->axis || own->length != first.length || own->hop != first.hop) return false;
    } else if (linked && !op.node.input(at).empty() &&
               (op.input(at).dim(*linked) != 1 || traits_of(op.node).elements != Elements::pointwise)) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool hoist_delay_line(const BodyPart& part, AllSteps& steps) {
  if (part.states.size() != 1) return false;
  const Scan::State& state = *part.states[0];
  const NodeProto* append = find_append(state.current, steps.body);
  if (append == nullptr || !steps.has(append->input(1)) || !state.fact.shape) return false;
  const std::string& fresh = append->input(1);
  const int64_t axis = NodeView{*append, steps.body}.axis(0);
  const int64_t kept = state.fact.dim(axis).if_known().value_or(0);
  const int64_t hop = steps.body.fact(fresh).dim(axis).if_known().value_or(0);
  if (kept < 1 || hop < 1) return false;

  Stretches stretches{{state.current, {0, kept}}, {fresh, {kept, kept + hop}}};
  add_stretches(stretches, axis, steps.body);
  const auto is_a_stretch = [&](const NodeProto* node) { return stretches.contains(output_of(*node, 0)); };
  if (!stretches.contains(state.next) || stretches.at(state.next) != Stretch{hop, kept + hop} ||
      !stretches.contains(append->output(0)) || !std::ranges::all_of(part.nodes, is_a_stretch)) {
    return false;
  }
  NodeFactory& f = steps.f;
  const Value all_fresh = steps.batch.laid_out(steps.rows(fresh), RowLayout::folded(axis));
  const Windows whole{f.concat({f.value(state.initial), all_fresh}, axis), axis, kept + hop, hop};
  for (const auto& [name, stretch] : stretches) {
    if (!steps.has(name)) steps.define(name, whole.narrowed(stretch.first, stretch.second, f));
  }
  f.bind(f.slice(whole.line, axis, -kept, std::numeric_limits<int64_t>::max()), state.last);
  return true;
}

bool hoist_along_line(const NodeProto& node, AllSteps& steps) {
  const auto is_shared_or_windows = [&](const std::string& name) {
    return steps.is_shared(name) || steps.windows(name) != nullptr;
  };
  const auto found = std::ranges::find_if(node.input(), [&](const auto& name) { return !steps.is_shared(name); });
  if (found == node.input().end() || !std::ranges::all_of(node.input(), is_shared_or_windows)) return false;
  const Windows data = *steps.windows(*found);
  const int operand = static_cast<int>(found - node.input().begin());
  const bool is_only_data = operand == 0 && std::all_of(found + 1, node.input().end(),
                                                        [&](const std::string& name) { return steps.is_shared(name); });
  const NodeView op{node, steps.body};

  if (const std::optional<Stretch> part = is_only_data ? sliced_stretch(node, data.axis, op.scope) : std::nullopt) {
    steps.define(node.output(0), data.narrowed(part->first, part->second, steps.f));
    return true;
  }
  if (has_window(node) && is_only_data) {
    const std::optional<int64_t> hop = hop_behind_kernel(op, data);
    const int64_t length = op.result().dim(data.axis).if_known().value_or(0);
    if (hop && length > 0) run_on_lines(node, {data.axis}, length, *hop, steps);
    return hop && length > 0;
  }
  // Where the stretches do not overlap, the rule for rows does no more work.
  const std::optional<AxisLink> link =
      data.length > data.hop ? link_of(node, op.scope, operand, data.axis) : std::nullopt;
  if (!link || !are_in_line(op, *link, data, steps)) return false;
  run_on_lines(node, link->outputs, data.length, data.hop, steps);
  return true;
}

}  // namespace scanify::hoist
