#include "src/state/states.hpp"

#include <algorithm>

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

}  // namespace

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

std::vector<NodeState> states_of(const NodeProto& node, Scope& scope) {
  std::vector<NodeState> states;
  if (is_layer(node)) {
    const Layer layer = read_layer(node, scope, false);
    const Fact fact{layer.type, layer.state_shape(scope.fact(layer.x).dim(layer.batch_axis()))};
    for (int at = 0; at < layer.states(); ++at) {
      states.push_back({state_name(at), fact, kFirstStateInput + at, kFirstStateOutput + at});
    }
    return states;
  }
  const GraphProto& body = graph_attribute(node, "body");
  const int first = is_op(node, "Loop") ? 2 : 0;
  for (int at = first; at < body.input_size() - std::max<int64_t>(int_attribute(node, "num_scan_inputs", 0), 0); ++at) {
    const Fact fact = scope.fact(input_of(node, at));
    states.push_back({scope.editor().names().original(body.input(at).name()), {fact.type, fact.shape}, at, at - first});
  }
  return states;
}

CarriedState declare_state(const std::string& owner, const std::string& name, const Fact& input, const Fact& output,
                           Scope& scope) {
  const std::string stem =
      name_stem(owner.empty() ? "stream" : owner) + name_stem(name.substr(name.find_last_of('/') + 1));
  Names& names = scope.editor().names();
  return {.owner = owner,
          .name = name,
          .input = declare_like_inputs(names.fresh(stem + "in"), input, scope),
          .output = declare_like_inputs(names.fresh(stem + "out"), output, scope)};
}

void add_to_signature(const CarriedState& state, Model& model) {
  GraphProto& graph = *model.proto.mutable_graph();
  *graph.add_input() = state.input;
  *graph.add_output() = state.output;
  if (state.start) model.add_initializer(graph, state.input.name(), *state.start);
}

decltype(StateReport::shape) describe_shape(const ValueInfoProto& info) {
  decltype(StateReport::shape) dims;
  for (const auto& dim : info.type().tensor_type().shape().dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {  // Some exporters write -1 for a dynamic size.
      dims.emplace_back(dim.dim_value());
    } else {
      dims.emplace_back(dim.dim_param().empty() ? "?" : dim.dim_param());
    }
  }
  return dims;
}

std::vector<StateReport> describe_states(const std::vector<CarriedState>& states) {
  std::vector<StateReport> entries;
  for (const CarriedState& state : states) {
    entries.push_back({state.owner, state.name, state.input.name(), state.output.name(), state.start.has_value(),
                       describe_shape(state.input), name_of(declared_fact(state.input).type)});
  }
  return entries;
}

}  // namespace scanify
