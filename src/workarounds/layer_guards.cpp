#include <algorithm>
#include <bit>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/layer/layer.hpp"
#include "src/target/safe_operators.hpp"
#include "src/workarounds/rules.hpp"
#include "src/workarounds/workarounds.hpp"

namespace scanify::workarounds {
namespace {

/// ONNX Runtime's GRU and LSTM end the process on an empty batch, and its GRU also on no steps.
Value unless_empty(const Value& x, const Layer& layer, NodeFactory& outer) {
  const bool needs_a_step = layer.cell == Cell::gru;
  const Fact fact = outer.fact(x);
  if (layer.cell == Cell::rnn || (fact.dim(1).if_known() > 0 && (!needs_a_step || fact.dim(0).if_known() > 0))) {
    return x;
  }
  NodeFactory f = outer.section(kEmptyInputGuard);
  const Value count = needs_a_step ? f.op("Size", {x}) : f.squeeze(f.size(x, 1), 0);
  return outer.value(f.fail_if(f.op("Not", {f.cast(count, Type::boolean)}), x, 3).name);
}

/// Works out, beside the layer, where the Loop would give NaN. Its marks are 0 or NaN, and are added to the results.
class NanMarks {
 public:
  NanMarks(const Layer& layer, NodeFactory& f) : layer_(layer), f_(f) {
    const Value x = f.value(layer.x);
    if (!layer.lengths.empty()) {
      const Value times = f.unsqueeze(f.cast(f.count_to(f.size(x, 0)), Type::int32), {1, 2});
      is_not_padding_ = f.op("Less", {times, f.unsqueeze(f.value(layer.lengths), {1})});
    }
    of_steps_ = without_padding(of_rows(x, layer.input_size));
    for (const std::string& state : layer.initial_states) {
      const std::optional<Tensor> constant = repeated_constant(state, f.scope());
      if (is_zeros(state, f.scope()) || (constant && all_finite(*constant))) continue;
      of_start_ = of_start_ + of_rows(f.value(state), layer.hidden_size);
    }
  }

  /// [T, D, N, 1]
  Value for_all_steps() {
    Values directions;
    for (int64_t at = 0; at < layer_.directions(); ++at) {
      const Value so_far = f_.op("CumSum", {of_steps_, f_.number(Type::int64, 0)},
                                 {int_attr("reverse", layer_.is_backward(at) ? 1 : 0)});
      directions.push_back(f_.unsqueeze(so_far, {1}));
    }
    const Value marks = f_.concat(directions, 1) + of_start_;
    return in_layer_type(is_not_padding_ ? f_.op("Where", {f_.unsqueeze(is_not_padding_, {1}), marks, zero()}) : marks);
  }

  /// [D, N, 1], or [1, N, 1] for both directions.
  Value for_last_states() { return in_layer_type(f_.reduce("ReduceSum", of_steps_, {0}) + of_start_); }

 private:
  Value zero() { return f_.number(layer_.compute_type(), 0); }
  Value as_type(const Value& value, Type type) {
    return layer_.type == layer_.compute_type() ? value : f_.cast(value, type);
  }
  Value in_layer_type(const Value& marks) { return as_type(marks, layer_.type); }
  Value without_padding(const Value& marks) {
    return is_not_padding_ ? f_.op("Where", {is_not_padding_, marks, zero()}) : marks;
  }

  /// A product with weights is NaN for a row that holds NaN, or two infinities that cancel. One infinity only saturates
  /// the gates. These signs spell each element's place in binary, so any two infinities cancel in some column.
  Value of_rows(const Value& rows, const Size& width) {
    const int64_t count = width.number();
    const auto columns = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(count))) + 1;
    constexpr double kSmall = 0x1p-20;  // So that finite numbers do not overflow.
    std::vector<double> signs;
    for (int64_t place = 0; place < count; ++place) {
      for (int64_t bit = 0; bit < columns; ++bit) signs.push_back((place >> bit) % 2 == 0 ? kSmall : -kSmall);
    }
    const Type type = layer_.compute_type();
    const Value matrix = f_.constant(real_tensor(type, signs, {count, columns}), "signs");
    const Value bounded = f_.op("Tanh", {for_onnxruntime::matmul(as_type(rows, type), 3, matrix, f_)});
    return f_.op("MatMul", {bounded, f_.constant(scalar(type, 0).broadcast({columns, 1}), "zeros")});
  }

  const Layer& layer_;
  NodeFactory& f_;
  Value is_not_padding_;  // [T, N, 1]; absent without sequence_lens.
  Value of_steps_;        // [T, N, 1]
  Value of_start_;        // [D, N, 1]; absent if the initial states are finite constants.
};

}  // namespace

bool bounds_its_state(const NodeProto& layer) {
  static const NameSet bounded{"HardSigmoid", "ScaledTanh", "Sigmoid", "Softsign", "Tanh"};
  const AttributeProto* activations = find_attribute(layer, "activations");
  return activations == nullptr ||
         std::ranges::all_of(activations->strings(), [](const std::string& name) { return bounded.contains(name); });
}

std::optional<Patch> guard_against_empty_input(const Site& site) {
  NodeFactory f(site.graph, label_of(site.node));
  NodeProto node = site.node;
  node.set_input(0, unless_empty(f.value(node.input(0)), read_layer(node, site.graph, false), f).name);
  if (node.input(0) == site.node.input(0)) return std::nullopt;
  f.add(std::move(node));
  return f.take_patch();
}

Patch guard_layer(const Site& site, const Target& runtime) {
  const Layer layer = read_layer(site.node, site.graph, false);
  NodeFactory f(site.graph, label_of(site.node));
  NodeProto node = site.node;
  if (runtime.may_have(Fault::layers_abort_when_empty)) {
    node.set_input(0, unless_empty(f.value(layer.x), layer, f).name);
  }
  if (runtime.may_have(Fault::layers_drop_nan)) {
    NodeFactory section = f.section("nan");
    NanMarks marks(layer, section);
    Value for_states;
    for (int at = 0; at < node.output_size(); ++at) {
      const std::string& output = site.node.output(at);
      if (!site.graph.is_read(output)) continue;
      if (at > 0 && !for_states) for_states = marks.for_last_states();
      const Value bare = f.promise("bare", site.graph.fact(output));
      node.set_output(at, bare.name);
      f.bind(bare + (at == 0 ? marks.for_all_steps() : for_states), output);
    }
  }
  f.add(std::move(node));
  return f.take_patch();
}

}  // namespace scanify::workarounds
