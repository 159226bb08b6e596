#include "src/stream/stream.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/graph/order.hpp"
#include "onnx_rewrite/graph/prune.hpp"
#include "src/import/layer/layer.hpp"
#include "src/import/recurrence.hpp"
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

/// Returns whether new nodes take the node's place.
bool follow_time_through(const NodeProto& node, Flow& flow, const Request& request) {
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
    return false;
  }
  try {
    require_valid(node, flow.whole);
    const Obstacle obstacle = reads_a_sequence || !is_op(node, "Loop") ? request.known_obstacle(node) : std::nullopt;
    if (obstacle) fail("{}", obstacle->reason);
    StreamedNode op(node, flow);
    if (const Rule rule = rule_for(node); rule != nullptr && rule(op)) return true;
    if (!reads_a_sequence) return from_values_so_far(op);
    if (is_op(node, "If")) fail("its branch is chosen as it runs; --dim, --shape or --set may settle that");
    stepwise(op);
    return true;
  } catch (const InputError& error) {
    fail("cannot stream {}: {}", node_text(node), error.what());
  }
}

/// The strides would silently lose their place after a chunk that is no whole number of units. So each input is read
/// with the remainder as an offset, which fails past its end.
void check_length_at_run_time(Flow& flow, const TimeAxes& time) {
  NodeFactory f = flow.f.section(fmt::format("a_chunk_must_be_a_multiple_of_{}_steps", flow.unit));
  const Value steps = flow.lengths.measured(flow.lengths.chunk_units() * flow.unit);
  const Value places = f.count_to(steps) + f.op("Mod", {steps, f.ints({flow.unit})});
  for (const auto& [name, axis] : time.by_input) {
    const Value checked = f.gather(f.value(name), places, axis);
    f.scope().remember(checked.name, f.scope().fact(name));
    flow.sequences.at(name).chunk = checked.name;
  }
}

/// Names the states' inputs and outputs.
std::vector<CarriedState> declared_states(Flow& flow) {
  std::vector<CarriedState> declared;
  for (const States::State& state : flow.states.finish()) {
    const CarriedState& carried =
        declared.emplace_back(declare_state(state.owner, state.name, state.fact, state.fact, flow.whole));
    flow.f.bind(state.input, carried.input.name());
    flow.f.bind(state.output, carried.output.name());
  }
  return declared;
}

std::map<std::string, std::optional<int64_t>> axes_of_layer_outputs(const GraphProto& graph, const Flow& flow) {
  std::map<std::string, std::optional<int64_t>> axes;
  for (const NodeProto& node : graph.node()) {
    for (int at = 0; at < node.output_size() && is_recurrence(node); ++at) {
      const Sequence* sequence = flow.sequence(node.output(at));
      if (sequence == nullptr) {
        axes[node.output(at)] = std::nullopt;
      } else if (sequence->lead == 0 && sequence->extra == 0 && sequence->outer == 1) {
        axes[node.output(at)] = sequence->axis;
      }
    }
  }
  return axes;
}

/// Puts the new nodes in the place of the replaced ones, and drops the states that no output depends on.
void apply(Patch patch, const std::vector<bool>& is_replaced, Streamed& streamed, Editor& editor) {
  GraphProto& graph = editor.graph();
  remove_where(*graph.mutable_node(), [&, at = 0](const NodeProto& /*node*/) mutable { return is_replaced[at++]; });
  for (NodeProto& node : patch.nodes) graph.mutable_node()->Add(std::move(node));
  sort_nodes(*graph.mutable_node());

  NameSet outputs;
  for (const ValueInfoProto& output : graph.output()) outputs.insert(output.name());
  Renames carried;
  for (const CarriedState& state : streamed.states) carried[state.input.name()] = state.output.name();
  const NameSet needed = remove_dead_nodes(*graph.mutable_node(), outputs, carried);
  std::erase_if(streamed.states, [&](const CarriedState& state) { return !needed.contains(state.input.name()); });
  for (const CarriedState& state : streamed.states) add_to_signature(state, editor.model());
}

/// The most that any sequence is shorter than the inputs. The chunks answer only for inputs that are longer than that.
int64_t units_cut_off(const Flow& flow) {
  int64_t most = 0;
  for (const auto& [name, sequence] : flow.sequences) most = std::max(most, ceil_div(-sequence.extra, sequence.rate));
  return most;
}

std::string first_shift(const GraphProto& graph, const Flow& flow) {
  for (const NodeProto& node : graph.node()) {
    const Sequence* result = flow.sequence(output_of(node, 0));
    if (result != nullptr && (result->lead != 0 || result->extra != 0)) return node_text(node);
  }
  return "";
}

Streamed stream_with_unit(Editor& editor, const Request& request, int64_t unit) {
  Flow flow(editor, request.time, unit, request.may_use_where);
  flow.least_units = std::max<int64_t>(std::min(request.chunk_length.value_or(0), kMaxSteps) / unit, 1);
  if (unit > 1 && !request.chunk_length) check_length_at_run_time(flow, request.time);
  std::vector<bool> is_replaced;
  for (const NodeProto& node : editor.graph().node()) is_replaced.push_back(follow_time_through(node, flow, request));

  Streamed streamed{.layer_axes = axes_of_layer_outputs(editor.graph(), flow),
                    .multiple = unit,
                    .first_shift = first_shift(editor.graph(), flow)};
  streamed.output_axes = finish_outputs(flow, request.time.dim_name);
  streamed.states = declared_states(flow);
  streamed.reach = std::max(flow.states.reach(), units_cut_off(flow)) * unit;
  remove_where(*editor.graph().mutable_value_info(),
               [&](const ValueInfoProto& info) { return !flow.is_steady(info.name()); });
  apply(flow.f.take_patch(), is_replaced, streamed, editor);
  return streamed;
}

}  // namespace

Streamed stream_model(Editor& editor, const Request& request) {
  for (int64_t unit = 1; unit <= kMaxSteps;) {
    try {
      return stream_with_unit(editor, request, unit);
    } catch (const UnitTooShort& too_short) {
      unit *= too_short.factor;
    }
  }
  fail("cannot stream the model: its strides span more than {} steps", kMaxSteps);
}

}  // namespace scanify::stream
