// The states that are carried from one call to the next. --stream and --expose-state both build on these.

#pragma once

#include "onnx_rewrite/analysis/scope.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

/// A state of a layer, a Scan or a Loop, as the graph around the node sees it.
struct NodeState {
  std::string name;  // It is "h" or "c", or the name of that input of the body.
  Fact fact;
  int input = 0;   // The node's input that gives its first value.
  int output = 0;  // The node's output that has its last value.
};

/// Fails on a layer that is invalid.
std::vector<NodeState> states_of(const NodeProto& node, Scope& scope);

/// The name of a state that the model had before, which --state lists.
inline constexpr std::string_view kOwnState = "own";
inline bool is_the_models_own(const StateReport& state) { return state.node.empty() && state.state == kOwnState; }

/// A state that the caller feeds to each call, and gets back from it.
struct CarriedState {
  std::string owner;  // The label of the node that needs it. It is empty for a state of the whole model.
  std::string name;
  ValueInfoProto input;
  ValueInfoProto output;
  std::optional<Tensor> start;  // A learned constant, which stays as the input's default.
};

/// Declares a value, and names its dynamic dimensions as the model's inputs do.
ValueInfoProto declare_like_inputs(const std::string& name, const Fact& fact, Scope& scope);

/// Names the state's input and output after its owner, and their dynamic dimensions as the model's inputs do.
CarriedState declare_state(const std::string& owner, const std::string& name, const Fact& input, const Fact& output,
                           Scope& scope);

void add_to_signature(const CarriedState& state, Model& model);

/// How the report and the metadata of a stream list the states.
std::vector<StateReport> describe_states(const std::vector<CarriedState>& states);
decltype(StateReport::shape) describe_shape(const ValueInfoProto& info);

}  // namespace scanify
