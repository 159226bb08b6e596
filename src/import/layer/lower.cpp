#include "src/import/layer/lower.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/layer/cells.hpp"
#include "src/scan/body.hpp"

namespace scanify {
namespace {

/// A repeated row is stored as such only up to this many elements.
constexpr int64_t kMaxStoredRepeats = 2048;

/// Does the direction, mask, layout and precision for every cell. Inside it, time comes first.
class Driver {
 public:
  Driver(const Layer& layer, const Lowering& lowering, NodeFactory& factory)
      : layer_(layer), lowering_(lowering), f_(factory) {
    x_ = time_first(widened(layer, f_.value(layer.x), f_));
    if (has_padding()) {
      lengths_ = f_.unsqueeze(f_.folded(layer.lengths), {1});
      const Value times = f_.unsqueeze(f_.cast(f_.count_to(f_.size(x_, 0)), Type::int32), {1, 2});
      live_ = f_.named("live", f_.op("Less", {times, lengths_}));
      // One scale covers all of X, so the padding must not stretch it. DynamicQuantizeLSTM takes its scale from all
      // rows, up to the end of the longest.
      if (lowering.quantize) x_ = or_zero(live_, x_);
      if (layer.is_8_bit) x_ = or_zero(f_.op("Less", {times, f_.op("ReduceMax", {lengths_})}), x_);
    }
  }

  void run() {
    std::vector<Values> results;
    for (int64_t direction = 0; direction < layer_.directions(); ++direction) results.push_back(walk(direction));
    // Y is [T, D, N, H] and a state [D, N, H], but for the layout.
    deliver(results, 0, layer_.y, 1, {2, 0, 1, 3});
    for (size_t at = 0; at < layer_.last_states.size(); ++at) {
      deliver(results, 1 + at, layer_.last_states[at], 0, {1, 0, 2});
    }
  }

 private:
  Value zero() { return f_.number(layer_.compute_type(), 0); }
  Value or_zero(const Value& condition, const Value& value) { return f_.op("Where", {condition, value, zero()}); }
  Value time_first(const Value& value) { return layer_.batch_first ? f_.transpose(value, {1, 0, 2}) : value; }
  Size steps() { return f_.fact(x_).dim(0); }
  Size batch() { return f_.fact(x_).dim(1); }
  bool is_read(const std::string& output) { return f_.scope().readers(output) > 0; }

  bool has_padding() {
    if (layer_.lengths.empty()) return false;
    const std::optional<Tensor> lengths = f_.scope().constant(layer_.lengths);
    return !lengths || !std::ranges::all_of(to_ints(*lengths), [&](int64_t length) { return length == steps(); });
  }

  /// Y and the last states of one direction.
  Values walk(int64_t direction) {
    const bool backward = layer_.is_backward(direction);
    const bool by_attribute = backward && lowering_.direction_attributes;
    NodeFactory f = f_.section(backward ? "backward" : "forward");
    NodeFactory body = f.body();
    const auto in_order = [&](const Value& sequence) {
      return backward && !by_attribute ? f.reverse(sequence, 0) : sequence;
    };

    Scan scan;
    const Fact row{layer_.compute_type(), Sizes{batch(), layer_.hidden_size}};
    const auto step_of = [&](const Value& sequence, const std::string& name, const Fact& fact) {
      scan.inputs.push_back(
          {.whole = f.name_of(sequence), .step = f.fresh(name), .fact = fact, .backward = by_attribute});
      return body.value(scan.inputs.back().step);
    };

    const std::vector<Gate> gates = gates_of(layer_, direction, lowering_.quantize, f);
    Step step{.layer = layer_, .activations = layer_.activations[direction], .gates = gates, .body = body};
    const Value x = in_order(x_);
    Multiplier multiply(f, Multiplier::Rows::sequence);
    for (const Gate& gate : gates) {
      const Value projection = f.named("all_x_" + gate.name, multiply(x, gate.w, gate.bias));
      step.inputs.push_back(step_of(projection, "x_" + gate.name, row));
    }
    const Value live = live_ ? step_of(in_order(live_), "is_live", {Type::boolean, Sizes{batch(), 1}}) : Value();
    for (size_t at = 0; at < layer_.initial_states.size(); ++at) {
      const std::string name = state_name(at);
      const Value initial = f.named("initial_" + name, initial_state(at, direction, f.value(scan.inputs[0].whole), f));
      scan.states.push_back(
          {.initial = f.name_of(initial), .current = f.fresh(name), .last = f.fresh("last_" + name), .fact = row});
      step.states.push_back(body.value(scan.states.back().current));
    }

    const Values next = next_states(step);
    for (size_t at = 0; at < next.size(); ++at) {
      const Value kept = live ? body.op("Where", {live, next[at], step.states[at]}) : next[at];
      scan.states[at].next = body.named("next_" + state_name(at), kept).name;
    }

    Values results(1);
    if (is_read(layer_.y)) {
      scan.outputs.push_back({.whole = f.fresh("all_h"), .step = next[0].name, .fact = row, .backward = by_attribute});
      results[0] = f_.value(scan.outputs[0].whole);
    }
    for (const Scan::State& state : scan.states) results.push_back(f_.value(state.last));
    scan.body = body.take();
    drop_dead(scan);
    emit_scan(std::move(scan), f);

    if (results[0]) results[0] = f_.value(in_order(results[0]).name);
    return live_ ? masked(results) : results;
  }

  /// Once its shape is fixed, the exporter's shape arithmetic need not stay to build the state.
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
      row = direction_of(layer_, time_first(widened(layer_, given, f)), direction, f);
      if (batch() == 1 || f.fact(given).dim(layer_.batch_axis()) != 1) return row;
    }
    if (all_known({batch(), layer_.hidden_size})) return for_each_row(row, f);
    return f.broadcast_like(row, f.op("Gather", {projection, f.number(Type::int64, 0)}));
  }

  /// For a fixed batch, with no operator that small runtimes lack if the row is constant.
  Value for_each_row(const Value& row, NodeFactory& f) {
    const Shape shape{batch().number(), layer_.hidden_size.number()};
    if (batch() == 1 || element_count(shape) <= kMaxStoredRepeats) return f.op("Expand", {row, f.ints(shape)});
    const Value whole_row = f.op("Expand", {row, f.ints({1, shape[1]})});
    return f.value(f.name_of(whole_row)) + f.op("Expand", {zero(), f.ints({shape[0], 1})});
  }

  /// Y is zero past a row's end, and a row of no steps ends in zeros rather than in its initial state.
  Values masked(Values results) {
    if (results[0]) results[0] = or_zero(live_, results[0]);
    for (size_t at = 1; at < results.size(); ++at) {
      if (!starts_at_zero(at - 1)) {
        results[at] = or_zero(f_.op("Less", {f_.number(Type::int32, 0), lengths_}), results[at]);
      }
    }
    return results;
  }

  void deliver(const std::vector<Values>& results, size_t index, const std::string& output, int64_t axis,
               const Ints& batch_first) {
    if (!is_read(output)) return;
    Values parts;
    for (const Values& direction : results) parts.push_back(f_.unsqueeze(direction[index], {axis}));
    Value whole = f_.concat(parts, axis);
    if (layer_.batch_first) whole = f_.transpose(whole, batch_first);
    f_.bind(layer_.type == layer_.compute_type() ? whole : f_.cast(whole, layer_.type), output);
  }

  const Layer& layer_;
  const Lowering& lowering_;
  NodeFactory& f_;
  Value x_;
  Value lengths_;  // [N, 1]; absent if no row is padded.
  Value live_;     // [T, N, 1]
};

/// A native node looks only at the tensors that it gets. The nodes that replace it are checked and optimized by the
/// sizes that ONNX infers, so those must not be wrong, nor the misfits of a branch that is never taken.
Layer without_misleading_sizes(Layer layer, NodeFactory& f) {
  const auto hide_if_misleading = [&](std::string& name, const Sizes& shape) {
    const Fact fact = f.scope().fact(name);
    if (fact.runtimes_disagree_on_shape() || !fact.allows(shape))
      name = f.unsized(f.value(name), std::ssize(shape)).name;
  };
  hide_if_misleading(layer.x, {kUnknown, kUnknown, layer.input_size});
  hide_if_misleading(layer.lengths, {kUnknown});
  for (std::string& state : layer.initial_states) hide_if_misleading(state, layer.state_shape(kUnknown));
  return layer;
}

}  // namespace

void lower(const Layer& layer, const Lowering& lowering, NodeFactory& factory) {
  Driver(without_misleading_sizes(layer, factory), lowering, factory).run();
}

}  // namespace scanify
