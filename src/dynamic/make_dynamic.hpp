// An exporter that traces a model writes the length into its constants: shapes, the bounds of slices, tables of
// indices. This pass infers every shape twice, at the traced length and at a longer one. An axis whose size differs
// between the two follows the length, and the rules repair the constants that meet such an axis.

#pragma once

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify::dynamic {

/// An axis of the model's inputs that the exporter fixed at the size that it traced.
struct TracedDim {
  std::map<std::string, int64_t> axes;  // The key is the input's name.
  int64_t length = 0;
};

/// A node that could not be made right for other lengths.
struct Refusal {
  std::string output;  // This is the node's first output, which tells it from all others.
  std::string node;    // A message names the node so.
  std::string reason;
  /// If this is false, the node does not run at another length, and the caller may know better why not.
  bool is_ambiguous = true;
};

struct Outcome {
  /// The labels of the nodes in which a constant was taken to follow the length, although it need not.
  std::vector<std::string> guessed_nodes;
  /// How many steps of the inputs all the strides together make into one.
  int64_t stride = 1;
  /// Names a node that may hold only for lengths with the traced remainder by that stride. It is empty if all hold.
  std::string bound_to_remainder;
  /// The nodes before this one were made dynamic, and the others are as they were.
  std::optional<Refusal> refusal;

  /// The result holds for the lengths that differ from the traced one by a multiple of this.
  int64_t length_multiple() const { return bound_to_remainder.empty() ? 1 : stride; }
};

/// How closely the pass looks for the traced length. Each level includes the one before.
enum class Checks : uint8_t {
  shapes,        // The caller asks only about shapes, so a factor such as `1 / T` does no harm.
  for_a_stream,  // The rules of a stream refuse the nodes that work on all steps at once.
  all
};

/// Replaces the constants that follow from the traced length by nodes that work for any length. The model must be at
/// opset 11 or later, with its stored values folded, and its inputs must declare the axis as dynamic.
Outcome make_dynamic(Editor& editor, const TracedDim& dim, Checks checks);

}  // namespace scanify::dynamic
