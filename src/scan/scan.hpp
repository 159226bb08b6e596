#pragma once

#include "onnx_rewrite/declined.hpp"
#include "onnx_rewrite/factory/node_factory.hpp"
#include "src/common.hpp"

namespace scanify {

/// A recurrence, between its import and its emission. Importers make one, transforms change it, and an emitter writes
/// it out. All three share a NodeFactory, which holds the nodes around the Scan: those that prepare its inputs, and
/// those that use its outputs.
///
/// The names in its body are unique in the model, so nodes can move in and out. The body may read any name of the
/// graph around it. A state's `next` and an output's `step` may be any name, and may be the same one.
struct Scan {
  struct State {
    std::string initial;  // In the graph around the Scan: its value before the first step.
    std::string current;  // In the body: its value before this step.
    std::string next;     // In the body: its value after this step.
    std::string last;  // In the graph around the Scan: its value after the last step. It is empty if nobody reads it.
    Fact fact;
    std::string name;  // What the user calls it: "h", "c", or the name of that input of the body.
  };

  /// A tensor that is read or written one step at a time.
  struct ScannedTensor {
    std::string whole;  // In the graph around the Scan: all steps.
    std::string step;   // In the body: this step.
    Fact fact;          // This holds for one step.
    int64_t axis = 0;
    bool backward = false;
  };

  std::vector<State> states;
  std::vector<ScannedTensor> inputs;
  std::vector<ScannedTensor> outputs;
  Nodes body;  // The nodes are in order.

  Size steps;
  /// A state may then have another shape at each step, as far as its fact allows. Such a Scan can only be unrolled.
  bool may_change_shapes = false;
  /// If a layer has sequence_lens, this is the `whole` of one of the inputs, a boolean [T, N, 1]. Where it is false,
  /// each state's `next` is its `current`. Otherwise empty.
  std::string is_not_padding;

  /// What holds for one of its inputs or outputs, with the steps along the first axis.
  Fact fact_of_all_steps(const ScannedTensor& tensor) const {
    Fact fact{.type = tensor.fact.type, .shape = tensor.fact.shape, .runtimes_disagree = tensor.fact.runtimes_disagree};
    if (fact.shape) fact.shape->insert(fact.shape->begin(), steps);
    return fact;
  }
};

}  // namespace scanify
