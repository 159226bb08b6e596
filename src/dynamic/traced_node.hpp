#pragma once

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/factory/node_factory.hpp"
#include "src/dynamic/make_dynamic.hpp"

namespace scanify::dynamic {

/// As the end of a Slice, this reaches the end of any axis, and fits an int32.
inline constexpr int64_t kPastTheEnd = std::numeric_limits<int32_t>::max();

/// Thrown if a stride does not divide the steps that the longer length adds. The pass then starts again, and adds this
/// many times as much.
struct UnevenGrowth : std::exception {
  explicit UnevenGrowth(int64_t factor) : factor(factor) {}
  int64_t factor;
};

/// An axis whose size follows the length.
struct DynamicAxis {
  int64_t axis = 0;
  Size size;    // This is its size at the traced length.
  Size growth;  // How much larger it is at the longer length.

  /// Throws `UnevenGrowth` unless the stride divides the growth.
  void require_even_growth(int64_t stride) const;
};

/// Steps that a Pad or a Concat has added to a dynamic axis.
struct Padding {
  int64_t before = 0;
  int64_t after = 0;
  std::string doubt;     // If their number may follow from the traced length, this says how.
  DynamicAxis unpadded;  // The axis had this size and growth before.
};

struct TracedNode;

/// A graph's shapes at both lengths, as far as the pass has come.
struct Trace {
  Trace(Editor& editor, const TracedDim& dim, int64_t growth);
  /// The trace inside a subgraph of the node, whose own operands have been repaired.
  Trace(TracedNode& owner, const GraphProto& subgraph);

  /// The axes of a value that follow the length.
  std::vector<DynamicAxis> dynamic_axes(const std::string& name);

  int64_t length;
  int64_t growth;  // How many steps the inputs have more in `longer`.
  Scope traced;
  Scope longer;        // It knows the repaired nodes.
  NameSet with_steps;  // These values have an axis that follows the length, or inference cannot rule that out.
  /// A Reshape may fold a batch into a dynamic axis. This has the size of that batch, by the value's name.
  std::unordered_map<std::string, Size> folded_batches;
  /// A value may sum up a whole sequence, as a mean or a last step does. This has the steps of that sequence.
  std::unordered_map<std::string, int64_t> summarized_steps;
  /// The padding that a value has, until a kernel uses it up.
  std::unordered_map<std::string, Padding> paddings;
  /// A value may have been repeated once for each traced step. That is harmless if all its readers extend it, and
  /// otherwise this is the refusal of the node that repeats.
  std::unordered_map<std::string, Refusal> repeated_for_each_step;
};

/// A node as a rule sees it. Its facts are those at the traced length. A rule repairs the node by giving it other
/// operands, and refuses it with `fail_as_ambiguous`.
struct TracedNode : NodeView {
  TracedNode(const NodeProto& node, Trace& trace);

  std::vector<DynamicAxis> dynamic_axes(int operand) const { return trace.dynamic_axes(input_of(node, operand)); }
  /// It gives nothing unless this axis of the operand follows the length. The axis may be negative.
  std::optional<DynamicAxis> dynamic_axis(int operand, int64_t axis) const;
  /// The elements of a list of integers, if they are the same at both lengths.
  std::optional<Sizes> fixed_list(int operand) const;

  /// The node with the repairs so far.
  const NodeProto& current() const { return repaired ? *repaired : node; }

  /// Measures an axis of an operand at run time, as a list of one.
  Value measure(int operand, int64_t axis);
  void replace_operand(int operand, const Value& value);
  /// Replaces one element of an operand that is a list of integers.
  void replace_element(int operand, int64_t index, const Value& element);

  Trace& trace;
  NodeFactory f;
  std::optional<NodeProto> repaired;
  bool is_guessed = false;         // Whether a constant was taken to follow the length, although it need not.
  bool takes_first_steps = false;  // Then the result is the same for every length, and sums nothing up.
  /// Whether its constants may be others at a length that the model's strides divide with another remainder.
  bool holds_for_one_remainder = false;
};

/// Refuses a node whose constants may or may not follow from the traced length.
[[noreturn]] void fail_as_ambiguous(const std::string& reason);
/// Gives the message of that refusal.
std::string ambiguity_text(const std::string& reason);

}  // namespace scanify::dynamic
