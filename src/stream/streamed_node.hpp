#pragma once

#include "onnx_rewrite/graph/node.hpp"
#include "src/stream/flow.hpp"

namespace scanify::stream {

/// A node that time passes through, as its rule sees it. A rule refuses the node by calling `fail` with the reason.
struct StreamedNode {
  StreamedNode(const NodeProto& node, Flow& flow);

  /// It is null if the operand is not a sequence.
  const Sequence* sequence(int operand) const { return flow.sequence(input_of(node, operand)); }
  /// It is null unless the operand is a sequence along this axis, which may be negative.
  const Sequence* sequence_along(int operand, int64_t axis) const;
  Fact fact(int operand) const { return flow.fact(input_of(node, operand)); }
  /// The operand, or an absent one. Fails if it depends on time.
  Value steady(int operand);
  void require_steady(const std::string& name) const;

  /// Adds a copy of `like`, which is the node or a variant of it. It reads `operands`, by their places, and the other
  /// operands of `like`, which must be steady. The first copy takes the node's name, and should be that for the chunk.
  Values run(const NodeProto& like, const std::map<int, Value>& operands) {
    return add_copy(like, operands, !std::exchange(has_run_, true));
  }
  /// Adds a copy that must come before the one for the chunk.
  Values run_on_prefix(const NodeProto& like, const std::map<int, Value>& operands) {
    return add_copy(like, operands, false);
  }
  Value run_on(const Value& data) { return run(node, {{0, data}})[0]; }

  // What the node's outputs become.
  void give(int output, Sequence sequence);
  /// `source` is the sequence whose end the value must wait for, if there is one.
  void give_so_far(int output, const Value& value, const Sequence* source = nullptr);
  void give_steady(int output, const Value& value) { f.bind(value, output_of(node, output)); }

  const NodeProto& node;
  Flow& flow;
  Lengths& lengths = flow.lengths;
  NodeFactory f;

 private:
  Values add_copy(const NodeProto& like, const std::map<int, Value>& operands, bool takes_the_name);

  bool has_run_ = false;
};

}  // namespace scanify::stream
