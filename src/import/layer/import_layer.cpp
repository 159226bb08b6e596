#include "src/import/layer/import_layer.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/layer/cells.hpp"
#include "src/scan/body.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify {
namespace {

/// A repeated row is stored as such only up to this many elements.
constexpr int64_t kMaxStoredRepeats = 2048;

/// Handles what all cells share: direction, sequence_lens, layout and precision. Its tensors have time as their first
/// axis.
class LayerImporter {
 public:
  LayerImporter(const Layer& layer, const LayerNeeds& needs, NodeFactory& factory)
      : layer_(layer), needs_(needs), f_(factory) {
    x_ = time_first(in_compute_type(layer, f_.value(layer.x), f_));
    if (has_padding()) {
      lengths_ = f_.unsqueeze(f_.folded(layer.lengths), {1});
      const Value times = f_.unsqueeze(f_.cast(f_.count_to(f_.size(x_, 0)), Type::int32), {1, 2});
      is_not_padding_ = f_.named("steps_within_lengths", f_.op("Less", {times, lengths_}));
      // DynamicQuantizeLSTM takes the scale of X from all rows, up to the end of the longest.
      if (layer.is_8_bit) x_ = or_zero(f_.op("Less", {times, f_.op("ReduceMax", {lengths_})}), x_);
    }
  }

  std::vector<Scan> run() {
    std::vector<Values> results;
    for (int64_t direction = 0; direction < layer_.directions(); ++direction) results.push_back(add_scan(direction));
    // Y is [T, D, N, H] and a state [D, N, H], but for the layout.
    bind_output(results, 0, layer_.y, 1, {2, 0, 1, 3});
    for (size_t at = 0; at < layer_.last_states.size(); ++at) {
      bind_output(results, 1 + at, layer_.last_states[at], 0, {1, 0, 2});
    }
    return std::move(scans_);
  }

 private:
  Value zero() { return f_.number(layer_.compute_type(), 0); }
  Value or_zero(const Value& condition, const Value& value) { return f_.op("Where", {condition, value, zero()}); }
  Value time_first(const Value& value) { return layer_.batch_first ? f_.transpose(value, {1, 0, 2}) : value; }
  Size steps() { return f_.fact(x_).dim(0); }
  Size batch() { return f_.fact(x_).dim(1); }

  bool may_have_no_steps() { return needs_.may_have_no_steps && steps().if_known().value_or(0) == 0; }

  bool projects_in_body() {
    return needs_.may_project_in_body && !layer_.is_8_bit && steps() == 1 && all_known({batch(), layer_.hidden_size});
  }

  bool has_padding() {
    if (layer_.lengths.empty()) return false;
    const std::optional<Tensor> lengths = f_.scope().constant(layer_.lengths);
    return !lengths || !std::ranges::all_of(to_ints(*lengths), [&](int64_t length) { return length == steps(); });
  }

  /// Y and the last states of one direction.
  Values add_scan(int64_t direction) {
    const bool backward = layer_.is_backward(direction);
    const bool by_attribute = backward && needs_.backward == Backward::direction_attributes;
    NodeFactory f = f_.section(backward ? "backward" : "forward");
    NodeFactory body = f.body();
    const auto in_order = [&](const Value& sequence) {
      return backward && !by_attribute ? f.reverse(sequence, 0) : sequence;
    };

    Scan& scan = scans_.emplace_back();
    const Fact row{layer_.compute_type(), Sizes{batch(), layer_.hidden_size}};
    const auto step_of = [&](const Value& sequence, const std::string& name, const Fact& fact) {
      scan.inputs.push_back(
          {.whole = f.name_of(sequence), .step = f.fresh(name), .fact = fact, .backward = by_attribute});
      return body.value(scan.inputs.back().step);
    };

    const std::vector<Gate> gates = gates_of(layer_, direction, f);
    Step step{.layer = layer_, .activations = layer_.activations[direction], .gates = gates, .body = body};
    const Value x = for_onnxruntime::rows_for_matmul(in_order(x_), f);
    const Value x_step = projects_in_body() ? step_of(x, "x", f.fact(x).step(0)) : Value();
    Multiplier multiply(x_step ? Multiplier::Rows::step : Multiplier::Rows::sequence);
    for (const Gate& gate : gates) {
      const std::string name = "x_" + gate.name;
      step.inputs.push_back(x_step ? body.named(name, multiply(x_step, gate.w, gate.bias, body))
                                   : step_of(f.named("all_" + name, multiply(x, gate.w, gate.bias, f)), name, row));
    }
    if (is_not_padding_) scan.is_not_padding = f.name_of(in_order(is_not_padding_));
    const Value is_real_step =
        is_not_padding_ ? step_of(f.value(scan.is_not_padding), "is_not_padding", {Type::boolean, Sizes{batch(), 1}})
                        : Value();
    for (size_t at = 0; at < layer_.initial_states.size(); ++at) {
      const std::string name = state_name(at);
      const Value initial = f.named("initial_" + name, initial_state(at, direction, f.value(scan.inputs[0].whole), f));
      scan.states.push_back({.initial = f.name_of(initial),
                             .current = f.fresh(name),
                             .last = f.promise("last_" + name, row).name,
                             .fact = row,
                             .name = name});
      step.states.push_back(body.value(scan.states.back().current));
    }

    const Values next = next_states(step);
    for (size_t at = 0; at < next.size(); ++at) {
      const Value kept = is_real_step ? body.op("Where", {is_real_step, next[at], step.states[at]}) : next[at];
      scan.states[at].next = body.named("next_" + state_name(at), kept).name;
    }

    Values results(1);
    if (!layer_.y.empty()) {
      const Value all_h = f.promise("all_h", {row.type, Sizes{steps(), batch(), layer_.hidden_size}});
      scan.outputs.push_back({.whole = all_h.name, .step = next[0].name, .fact = row, .backward = by_attribute});
      results[0] = f_.value(scan.outputs[0].whole);
    }
    for (const Scan::State& state : scan.states) results.push_back(f_.value(state.last));
    append_to_body(scan, body);
    remove_dead_code(scan);

    if (results[0]) results[0] = f_.value(in_order(results[0]).name);
    return is_not_padding_ || may_have_no_steps() ? masked(results) : results;
  }

  /// The initial state as a constant, if it is one of a fixed shape. The exporter's nodes that built it can then go.
  Value given_state(size_t state) {
    const std::string& name = layer_.initial_states[state];
    const Value given = f_.folded(name);
    const bool is_fixed = given && f_.fact(given).fixed_shape();
    const std::optional<Tensor> repeated = is_fixed ? repeated_constant(name, f_.scope()) : std::nullopt;
    return repeated ? f_.constant(*repeated, "initial_" + state_name(state)) : given;
  }

  bool starts_at_zero(size_t state) {
    const Value given = given_state(state);
    return !given || (given.constant && all_zero(*given.constant));
  }

  /// `projection` is any [T, N, H].
  Value initial_state(size_t state, int64_t direction, const Value& projection, NodeFactory& f) {
    Value row = zero();
    if (!starts_at_zero(state)) {
      const Value given = given_state(state);
      row = direction_of(layer_, time_first(in_compute_type(layer_, given, f)), direction, f);
      if (batch() == 1 || f.fact(given).dim(layer_.batch_axis()) != 1) return row;
    }
    if (all_known({batch(), layer_.hidden_size})) return for_each_row(row, f);
    if (may_have_no_steps()) return f.op("Expand", {row, f.concat({f.size(projection, 1), f.size(projection, 2)}, 0)});
    return for_onnxruntime::broadcast_like(row, f.op("Gather", {projection, f.number(Type::int64, 0)}), f);
  }

  /// Repeats the row for a fixed batch. A constant row needs at most an Add, since small runtimes lack Expand.
  Value for_each_row(const Value& row, NodeFactory& f) {
    const Shape shape{batch().number(), layer_.hidden_size.number()};
    if (batch() == 1 || element_count(shape) <= kMaxStoredRepeats) return f.op("Expand", {row, f.ints(shape)});
    const Value whole_row = f.op("Expand", {row, f.ints({1, shape[1]})});
    return f.value(f.name_of(whole_row)) + f.op("Expand", {zero(), f.ints({shape[0], 1})});
  }

  /// Y is zero past a row's end, and a row of no steps ends in zeros rather than in its initial state.
  Values masked(Values results) {
    if (results[0] && is_not_padding_) results[0] = or_zero(is_not_padding_, results[0]);
    for (size_t at = 1; at < results.size(); ++at) {
      if (!starts_at_zero(at - 1) && !needs_.carried_states.contains(state_name(at - 1))) {
        results[at] = lengths_ ? or_zero(f_.op("Less", {f_.number(Type::int32, 0), lengths_}), results[at])
                               : results[at] * f_.cast(f_.cast(f_.size(x_, 0), Type::boolean), layer_.compute_type());
      }
    }
    return results;
  }

  void bind_output(const std::vector<Values>& results, size_t index, const std::string& output, int64_t axis,
                   const Ints& batch_first) {
    if (output.empty()) return;
    Values parts;
    for (const Values& direction : results) parts.push_back(f_.unsqueeze(direction[index], {axis}));
    Value whole = f_.concat(parts, axis);
    if (layer_.batch_first) whole = f_.transpose(whole, batch_first);
    f_.bind(layer_.type == layer_.compute_type() ? whole : f_.cast(whole, layer_.type), output);
  }

  const Layer& layer_;
  const LayerNeeds& needs_;
  NodeFactory& f_;
  std::vector<Scan> scans_;
  Value x_;
  Value lengths_;         // [N, 1]; absent if no row is padded.
  Value is_not_padding_;  // [T, N, 1]
};

/// A native node looks only at the tensors that it gets. The nodes that replace it are checked and optimized by the
/// sizes that ONNX infers, so those must not be wrong, as they also may be in a branch that is never taken.
Layer with_wrong_sizes_hidden(Layer layer, NodeFactory& f) {
  const auto hide_if_misleading = [&](std::string& name, const Sizes& shape) {
    const Fact fact = f.scope().fact(name);
    if (fact.runtimes_disagree_on_shape() || !fact.allows(shape)) {
      name = for_onnxruntime::hide_sizes(f.value(name), std::ssize(shape), f).name;
    }
  };
  hide_if_misleading(layer.x, {kUnknown, kUnknown, layer.input_size});
  hide_if_misleading(layer.lengths, {kUnknown});
  for (std::string& state : layer.initial_states) hide_if_misleading(state, layer.state_shape(kUnknown));
  return layer;
}

}  // namespace

std::vector<Scan> import_layer(const Site& site, Layer layer, const LayerNeeds& needs, NodeFactory& factory) {
  Graph& graph = site.graph;
  // The graph keeps these facts. The operator's own inference knows more than that of the nodes that replace it.
  for (const std::string& output : site.node.output()) graph.fact(output);
  if (!graph.is_read(layer.y)) layer.y.clear();
  std::ranges::replace_if(layer.last_states, [&](const std::string& name) { return !graph.is_read(name); }, "");

  std::vector<Scan> scans = LayerImporter(with_wrong_sizes_hidden(layer, factory), needs, factory).run();
  for (Scan& scan : scans) scan.steps = graph.fact(layer.x).dim(layer.time_axis());
  return scans;
}

}  // namespace scanify
