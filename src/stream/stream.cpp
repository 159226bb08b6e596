#include "src/stream/stream.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/graph/order.hpp"
#include "onnx_rewrite/graph/prune.hpp"
#include "src/advice/control_inputs.hpp"
#include "src/import/layer/layer.hpp"
#include "src/import/recurrence.hpp"
#include "src/stream/inputs.hpp"
#include "src/stream/outputs.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

using Rule = bool (*)(StreamedNode&);

/// Only the type of a CastLike's second operand counts.
bool cast_like(StreamedNode& op) {
  const Type type = op.fact(1).type;
  if (type == Type::unknown || op.flow.so_far(op.node.input(0)) != nullptr) return false;
  const auto converted = [&](const Value& data, const Size& /*steps*/) { return op.f.cast(data, type); };
  if (op.sequence(0) != nullptr) {
    op.give(0, mapped(op, *op.sequence(0), converted));
  } else {
    op.give_steady(0, op.f.cast(op.steady(0), type));
  }
  return true;
}

std::map<std::string_view, Rule> rules_by_operator() {
  std::map<std::string_view, Rule> table;
  const auto add = [&](Rule rule, std::initializer_list<std::string_view> op_types) {
    for (const std::string_view op_type : op_types) table.emplace(op_type, rule);
  };
  add(pad, {"Pad"});
  add(concat, {"Concat"});
  add(slice, {"Slice"});
  add(split, {"Split", "SplitToSequence"});
  add(gather, {"Gather"});
  add(scatter, {"ScatterND"});
  add(short_time_fourier_transform, {"STFT"});
  add(convolution_or_pool, {"AveragePool", "Conv", "ConvInteger", "LpPool", "MaxPool", "QLinearConv"});
  add(transposed_convolution, {"ConvTranspose"});
  add(columns_to_image, {"Col2Im"});
  add(reshape, {"Flatten", "Reshape", "Squeeze"});
  add(resize, {"Resize"});
  add(shuffle_blocks, {"DepthToSpace", "SpaceToDepth"});
  add(scan, {"Scan"});
  add(running_sum, {"CumSum"});
  add(total, {"GlobalAveragePool", "GlobalMaxPool", "ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin",
              "ReduceProd", "ReduceSum", "ReduceSumSquare"});
  add(shape_or_size, {"Shape", "Size"});
  add(divided_length, {"Div", "Mod"});
  add(range, {"Range"});
  add(broadcast, {"ConstantOfShape", "Expand", "Tile"});
  add(cast_like, {"CastLike"});
  return table;
}

/// It is null if the operator has none.
Rule rule_for(const NodeProto& node) {
  static const auto table = rules_by_operator();
  if (is_layer(node)) return recurrent_layer;
  const auto found = table.find(node.op_type());
  return found != table.end() && is_standard_domain(node.domain()) ? found->second : nullptr;
}

/// So that a rule can count on the operands that its operator requires.
void require_valid(const NodeProto& node, Scope& scope) {
  if (!is_standard_domain(node.domain()) || is_layer(node)) return;
  if (const std::optional<std::string> fault = schema_fault(node, scope, scope.editor().opset())) {
    fail("it is not valid at opset {}: {}", scope.editor().opset(), *fault);
  }
}

/// A pending front waits for a kernel. On its way it may pass nodes that work on each step of its sequence alone.
void settle_pending_fronts(StreamedNode& op, Rule rule) {
  int sequences = 0;
  for_each_read(op.node, [&](const std::string& name) { sequences += op.flow.sequence(name) != nullptr ? 1 : 0; });
  const bool is_one_step_at_a_time = (rule == nullptr || rule == reshape) && sequences == 1;
  const bool may_wait = is_one_step_at_a_time || rule == convolution_or_pool || rule == short_time_fourier_transform ||
                        rule == shape_or_size || (rule == gather && sequences == 2 && takes_frames(op));
  for_each_read(op.node, [&](const std::string& name) {
    if (op.flow.sequence(name) == nullptr || (may_wait && name == input_of(op.node, 0))) return;
    op.flow.sequences[name] = without_pending_front(op, *op.flow.sequence(name));
  });
}

/// Returns whether new nodes take the node's place.
bool follow_time_through(const NodeProto& node, Flow& flow) {
  bool is_steady = true;
  bool reads_a_sequence = false;
  for_each_read(node, [&](const std::string& name) {
    is_steady = is_steady && flow.is_steady(name);
    reads_a_sequence = reads_a_sequence || flow.sequence(name) != nullptr;
  });
  const auto is_random = [](const NodeProto& each) { return traits_of(each).elements == Elements::random; };
  const auto draws = [&](const GraphProto* inner) { return any_node(inner->node(), is_random); };
  if (is_random(node) || (is_steady && std::ranges::any_of(subgraphs(node), draws))) {
    fail("cannot stream {}: it would draw anew for each chunk; make its result an input", node_text(node));
  }
  if (is_steady) {
    if (is_any_op(node, {"Shape", "Size"})) flow.lengths.learn_sizes_of(input_of(node, 0));
    flow.own_states.pass_through(node);
    return false;
  }
  try {
    require_valid(node, flow.whole);
    const Obstacle obstacle =
        reads_a_sequence || !is_op(node, "Loop") ? flow.request.known_obstacle(node) : std::nullopt;
    if (obstacle) fail("{}", obstacle->reason);
    StreamedNode op(node, flow);
    flow.own_states.require_continued(op);
    const Rule rule = rule_for(node);
    settle_pending_fronts(op, rule);
    if (rule != nullptr && rule(op)) return true;
    if (!reads_a_sequence) return from_values_so_far(op);
    if (is_op(node, "If")) {
      fail("its branch is chosen as it runs{}",
           advice_to_remove_an_if(flow.whole.editor(), flow.request.time.dim_name));
    }
    stepwise(op);
    return true;
  } catch (const InputError& error) {
    fail("cannot stream {}: {}", node_text(node), error.what());
  }
}

/// Names the states' inputs and outputs.
std::vector<CarriedState> declared_states(Flow& flow) {
  std::vector<CarriedState> declared;
  flow.rings.finish(flow.position);
  for (const States::State& state : flow.states.finish()) {
    const CarriedState& carried =
        declared.emplace_back(declare_state(state.owner, state.name, state.fact, state.fact, flow.whole));
    flow.f.bind(state.input, carried.input.name());
    flow.f.bind(state.output, carried.output.name());
  }
  return declared;
}

/// Puts the new nodes in the place of the replaced ones, and drops the states that no output depends on. Returns what
/// the nodes then read from outside.
NameSet apply(Patch patch, const std::vector<bool>& is_replaced, std::vector<CarriedState>& states, GraphProto& graph) {
  remove_where(*graph.mutable_node(), [&, at = 0](const NodeProto& /*node*/) mutable { return is_replaced[at++]; });
  for (NodeProto& node : patch.nodes) graph.mutable_node()->Add(std::move(node));
  sort_nodes(*graph.mutable_node());

  NameSet outputs;
  for (const ValueInfoProto& output : graph.output()) outputs.insert(output.name());
  Renames carried;
  for (const CarriedState& state : states) carried[state.input.name()] = state.output.name();
  NameSet needed = remove_dead_nodes(*graph.mutable_node(), outputs, carried);
  std::erase_if(states, [&](const CarriedState& state) { return !needed.contains(state.input.name()); });
  return needed;
}

/// The most that any sequence is shorter than the inputs. The chunks answer only for inputs that are longer than that.
int64_t units_cut_off(const Flow& flow) {
  int64_t most = 0;
  for (const auto& [name, sequence] : flow.sequences) {
    most = std::max(most, ceil_div(-flow.lengths.extra_steps(sequence), sequence.rate));
  }
  return most;
}

std::string first_shift(const GraphProto& graph, const Flow& flow) {
  for (const NodeProto& node : graph.node()) {
    const Sequence* result = flow.sequence(output_of(node, 0));
    if (result != nullptr && (result->lead != 0 || flow.lengths.extra_steps(*result) != 0)) return node_text(node);
  }
  return "";
}

Streamed stream_with_unit(Editor& editor, const Request& request, int64_t unit, const std::string& present) {
  Flow flow(editor, request, unit, present);
  if (unit > 1 && !request.chunk_length) check_length_at_run_time(flow);
  std::vector<bool> is_replaced;
  for (const NodeProto& node : editor.graph().node()) is_replaced.push_back(follow_time_through(node, flow));
  flow.own_states.require_steady_outputs(editor.graph());

  Streamed streamed{.first_shift = first_shift(editor.graph(), flow)};
  streamed.report = finish_outputs(flow);
  streamed.with_layers = with_outputs_of_layers(streamed.report, flow);
  streamed.states = declared_states(flow);
  streamed.reach = std::max(flow.states.reach(), units_cut_off(flow)) * unit;
  remove_where(*editor.graph().mutable_value_info(),
               [&](const ValueInfoProto& info) { return !flow.is_steady(info.name()); });
  const NameSet needed = apply(flow.f.take_patch(), is_replaced, streamed.states, editor.graph());
  streamed.with_layers.present = streamed.report.present = clear_padding(editor, flow, needed);
  for (const CarriedState& state : streamed.states) add_to_signature(state, editor.model());
  return streamed;
}

Streamed stream_with_least_unit(Editor& editor, const Request& request, const std::string& present) {
  for (int64_t unit = 1; unit <= kMaxSteps;) {
    try {
      return stream_with_unit(editor, request, unit, present);
    } catch (const UnitTooShort& too_short) {
      unit *= too_short.factor;
    }
  }
  fail("cannot stream the model: its strides span more than {} steps", kMaxSteps);
}

}  // namespace

Streamed stream_model(Editor& editor, const Request& request) {
  // A causal stream needs no masks for the end, so that is tried first. What stops the second attempt stops both.
  try {
    return stream_with_least_unit(editor, request, /*present=*/"");
  } catch (const InputError&) {
    return stream_with_least_unit(editor, request, editor.names().fresh("present"));
  }
}

}  // namespace scanify::stream
