#pragma once

#include "onnx_rewrite/factory/node_factory.hpp"
#include "src/common.hpp"

namespace scanify {

/// The middle form: a Scan node taken apart. Every recurrence becomes one, and what follows knows nothing else.
/// The names in its body are unique in the model, so nodes can move in and out.
struct Scan {
  struct State {
    std::string initial;  // Outside.
    std::string current;  // In the body.
    std::string next;
    std::string last;  // Outside; empty if nobody reads it.
    Fact fact;
  };
  /// A tensor that is read or written one step at a time.
  struct Sequence {
    std::string whole;  // Outside.
    std::string step;   // In the body.
    Fact fact;          // Of a step.
    int64_t axis = 0;
    bool backward = false;
  };

  std::vector<State> states;
  std::vector<Sequence> inputs;
  std::vector<Sequence> outputs;
  Nodes body;
};

/// Takes a Scan node apart, leaving out the outputs that nobody reads.
Scan read_scan(const NodeProto& node, NodeFactory& factory);
void emit_scan(Scan scan, NodeFactory& factory);

/// Empty if nobody reads the value.
std::string if_read(const std::string& name, Scope& scope);

}  // namespace scanify
