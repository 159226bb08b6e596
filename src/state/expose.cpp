#include "src/state/expose.hpp"

#include <algorithm>
#include <cctype>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify {
namespace {

/// "/encoder/lstm/LSTM" becomes "encoder_lstm_LSTM_".
std::string name_stem(const std::string& label) {
  std::string stem;
  for (const char letter : short_name(label) + "_") {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || byte >= 0x80) {
      stem += letter;
    } else if (!stem.empty() && stem.back() != '_') {
      stem += '_';
    }
  }
  return stem;
}

/// Declares a value, naming its free dimensions as the model's inputs do.
ValueInfoProto declare_like_inputs(const std::string& name, const Fact& fact, Scope& scope) {
  ValueInfoProto info = declare(name, fact);
  auto& dims = *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
  for (const ValueInfoProto& input : scope.editor().graph().input()) {
    const Sizes sizes = scope.fact(input.name()).shape.value_or(Sizes());
    for (int axis = 0; axis < dims.size(); ++axis) {
      const auto same = std::ranges::find(sizes, fact.dim(axis));
      if (same == sizes.end() || !is_symbolic(*same)) continue;
      const std::string& dim_name =
          input.type().tensor_type().shape().dim(static_cast<int>(same - sizes.begin())).dim_param();
      if (names_a_size(dim_name)) dims[axis].set_dim_param(dim_name);
    }
  }
  return info;
}

Layer streamable_layer(const Site& site) {
  if (!site.location.empty()) fail("it is nested in {}", printable(site.location));
  Layer layer = read_layer(site.node, site.scope, true);
  if (layer.direction != "forward") fail("it is {}, so it needs steps that are yet to come", layer.direction);
  if (repeated_constant(layer.lengths, site.scope)) {
    fail("its sequence_lens are constant, so it cannot be fed in pieces");
  }
  return layer;
}

class Exposer {
 public:
  explicit Exposer(const Site& site)
      : layer_(streamable_layer(site)),
        scope_(site.scope),
        node_(site.node),
        label_(label_of(site.node)),
        f_(scope_, label_) {}

  Exposure run() {
    result_.length = scope_.fact(layer_.x).dim(layer_.time_axis());
    for (int at = 0; at < std::ssize(layer_.initial_states); ++at) open(at);
    if (label_of(node_) != label_) node_.set_name(label_);
    f_.add(node_);
    for (size_t at = 0; at < result_.states.size(); ++at) close(result_.states[at], indices_[at]);
    result_.nodes = f_.take();
    return std::move(result_);
  }

 private:
  /// Null for zeros. Fails if the state is not the model's own.
  std::optional<Tensor> start_of(int index, const Size& batch) {
    const std::string& given = layer_.initial_states[index];
    if (is_zeros(given, scope_)) return std::nullopt;
    const std::optional<Tensor> start = repeated_constant(given, scope_);
    if (!start || !fact_of(*start).allows(layer_.state_shape(kUnknown))) {
      const auto has_default = [&](const ValueInfoProto& input) { return scope_.is_overridable(input.name()); };
      const bool may_freeze = std::ranges::any_of(f_.editor().graph().input(), has_default);
      fail("its state {} is already fed, or is computed{}", state_name(index),
           may_freeze ? " (--freeze-initializers makes constants of the inputs that have defaults)" : "");
    }
    const std::optional<Shape> fixed = numbers_in(layer_.state_shape(batch));
    return fixed ? start->broadcast(*fixed) : start;
  }

  void open(int index) {
    const Size batch = scope_.fact(layer_.x).dim(layer_.batch_axis());
    ExposedState state{.name = state_name(index)};
    try {
      state.start = start_of(index, batch);
    } catch (const InputError& error) {
      result_.reasons.emplace_back(error.what());
      return;
    }
    // A default is one row, whatever the batch.
    const bool is_repeated = state.start && !is_known(batch);
    const auto declared = [&](const std::string& ending, const Size& rows) {
      const std::string name = f_.editor().names().fresh(name_stem(label_) + state.name + ending);
      return declare_like_inputs(name, {layer_.type, layer_.state_shape(rows)}, scope_);
    };
    state.input = declared("_in", is_repeated ? kUnknown : batch);
    state.output = declared("_out", batch);
    scope_.assume(state.input.name(), {layer_.type, layer_.state_shape(is_repeated ? kUnknown : batch)});

    Value initial = f_.value(state.input.name());
    if (state.start) initial = f_.shielded(initial, layer_.type);
    if (is_repeated) {
      Value column = f_.value(layer_.x);
      for (const int64_t axis : Ints{layer_.time_axis(), 2}) {
        column = f_.op("Gather", {column, f_.ints({0})}, {int_attr("axis", axis)});
      }
      initial = f_.broadcast_like(initial, column);
    }
    set_input(node_, kFirstStateInput + index, initial.name);
    set_output(node_, kFirstStateOutput + index, f_.fresh("last_" + state.name));
    result_.states.push_back(std::move(state));
    indices_.push_back(index);
  }

  void close(const ExposedState& state, int index) {
    Value last = f_.value(node_.output(kFirstStateOutput + index));
    if (!layer_.lengths.empty()) {
      // The operator returns zeros for a row of no steps, which would lose its state.
      const Value lengths = f_.unsqueeze(f_.value(layer_.lengths), layer_.batch_first ? Ints{1, 2} : Ints{1});
      const Value has_steps = f_.op("Less", {f_.number(Type::int32, 0), lengths});
      last = f_.op("Where", {has_steps, last, f_.value(node_.input(kFirstStateInput + index))});
    }
    if (const std::string& own = layer_.last_states[index]; scope_.readers(own) > 0) f_.bind(last, own);
    f_.bind(last, state.output.name());
  }

  Layer layer_;
  Scope& scope_;
  NodeProto node_;
  std::string label_;
  NodeFactory f_;
  Exposure result_;
  std::vector<int> indices_;  // Of the exposed states among the node's.
};

}  // namespace

Exposure expose_state(const Site& site) {
  try {
    return Exposer(site).run();
  } catch (const InputError& error) {
    return {.reasons = {error.what()}};
  }
}

void add_to_signature(const ExposedState& state, Model& model) {
  GraphProto& graph = *model.proto.mutable_graph();
  *graph.add_input() = state.input;
  *graph.add_output() = state.output;
  if (state.start) model.add_initializer(graph, state.input.name(), *state.start);
}

}  // namespace scanify
