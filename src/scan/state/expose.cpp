#include "src/scan/state/expose.hpp"

#include <algorithm>
#include <cctype>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "src/target/onnxruntime/operators.hpp"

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

/// The sizes that are fixed, and an unknown one for each of the others.
Sizes with_free_sizes_open(Sizes shape) {
  std::ranges::replace_if(shape, [](const Size& size) { return is_symbolic(size); }, kUnknown);
  return shape;
}

bool broadcasts_to(const Shape& from, const Sizes& to) {
  return std::ranges::equal(from, to, [](int64_t a, const Size& b) { return a == 1 || a == b || !is_known(b); });
}

/// The constant that the state starts from, or nothing for zeros. Declines unless it is the model's own.
OrDeclined<std::optional<Tensor>> constant_start(const OuterState& state, const Sizes& shape, Scope& scope) {
  if (is_zeros(state.start, scope)) return std::optional<Tensor>();
  const std::optional<Tensor> start = repeated_constant(state.start, scope);
  if (!start || !broadcasts_to(start->shape(), shape)) {
    const auto has_default = [&](const ValueInfoProto& input) { return scope.is_overridable(input.name()); };
    const bool may_freeze = std::ranges::any_of(scope.editor().graph().input(), has_default);
    return decline("its state {} is already fed, or is computed{}", printable(state.name),
                   may_freeze ? " (--freeze-initializers makes constants of the inputs that have defaults)" : "");
  }
  const std::optional<Shape> fixed = numbers_in(shape);
  return fixed ? start->broadcast(*fixed) : start;
}

OrDeclined<ExposedState> expose_state(Stateful& recurrence, size_t index, const OuterState& state,
                                      const std::string& label, NodeFactory& f) {
  const Type type = state.fact.type;
  if (!is_computable(type) || !state.fact.shape) {
    return decline("the type or the shape of its state {} is unknown", printable(state.name));
  }
  const Sizes& shape = *state.fact.shape;
  const OrDeclined<std::optional<Tensor>> start = constant_start(state, shape, f.scope());
  if (!start) return start.declined();

  // A default is one row, whatever the batch.
  const bool broadcasts = *start && !all_known(shape);
  const Fact fed{type, broadcasts ? with_free_sizes_open(shape) : shape};
  const std::string stem = stem_of_state(label, state.name);
  Names& names = f.editor().names();
  ExposedState exposed{.name = state.name,
                       .input = declare_like_inputs(names.fresh(stem + "in"), fed, f.scope()),
                       .output = declare_like_inputs(names.fresh(stem + "out"), state.fact, f.scope()),
                       .start = *start};
  f.scope().assume(exposed.input.name(), fed);
  Value input = f.value(exposed.input.name());
  if (exposed.start) input = for_onnxruntime::input_with_default(input, type, f);
  f.bind(recurrence.set_initial_state(index, input, broadcasts, f), exposed.output.name());
  return exposed;
}

}  // namespace

std::string stem_of_state(const std::string& label, const std::string& state) {
  return name_stem(label) + name_stem(state.substr(state.find_last_of('/') + 1));
}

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

std::vector<OrDeclined<ExposedState>> expose_states(Stateful& recurrence, const std::string& label, NodeFactory& f) {
  if (const Obstacle obstacle = recurrence.why_not_streamable(f.scope())) return {*obstacle};
  const std::vector<OuterState> states = recurrence.outer_states();
  if (states.empty()) return {decline("it has no state")};
  std::vector<OrDeclined<ExposedState>> results;
  for (size_t at = 0; at < states.size(); ++at) results.push_back(expose_state(recurrence, at, states[at], label, f));
  return results;
}

void add_to_signature(const ExposedState& state, Model& model) {
  GraphProto& graph = *model.proto.mutable_graph();
  *graph.add_input() = state.input;
  *graph.add_output() = state.output;
  if (state.start) model.add_initializer(graph, state.input.name(), *state.start);
}

}  // namespace scanify
