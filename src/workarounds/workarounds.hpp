// Keeps a result away from the faults of a runtime's optimizer and kernels. The target lists the faults that its
// runtime has. The workarounds that cost nothing at run time are applied for every target, since --verify runs in ONNX
// Runtime.

#pragma once

#include <set>

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/target/target.hpp"

namespace scanify::workarounds {

/// The patterns that the runtime gets wrong, as far as the user's own model has them. Those stay as they are, since the
/// result must give what the original gives in the same runtime.
struct OwnPatterns {
  /// Each has the original label of a node that reads a DequantizeLinear, the operand, and whether the two share a
  /// graph.
  std::set<std::tuple<std::string, int, bool>> dequantize_readers;
  NameSet padded_pools;  // The original labels of the MaxPools that read a Pad.
};

/// `former_inputs` have become constants, so what dequantizes them is new to the optimizer.
OwnPatterns find_own_patterns(Editor& editor, const NameSet& former_inputs);

/// What the conversion has done to the model, which decides the faults that it may have run into.
struct Changes {
  bool has_new_nodes_or_constants = false;
  /// A size that was dynamic, or that came out of a Loop, kept the optimizer from going by ONNX's inference.
  bool has_newly_known_sizes = false;
  bool moves_to_opset_10 = false;
  /// Layers have left a loop, so that with no steps they get an empty input, where before they did not run.
  bool has_hoisted_layers = false;
  /// These values come from the conversion's own 8-bit weights, and are meant to be read directly.
  NameSet dequantized_weights;
  /// Whether a layer was made of a Loop or a Scan, and so must behave like that. It is null if there is no such layer.
  std::function<bool(const NodeProto&)> is_new_layer;
};

struct Applied {
  bool has_changed_the_model = false;
  bool has_guards = false;  // Whether it added nodes that a target with no faults would not get.
};

/// This comes after simplifying, which would take some of the new nodes for no-ops.
Applied work_around_faults(Editor& editor, const Target& runtime, const OwnPatterns& own, const Changes& changes);

/// OpenCV 4 takes the result of a node for integers if it has such a name.
bool sounds_like_integers(const std::string& name);

/// The nodes of the guard against an empty input have this in their names, which an error at run time shows.
inline constexpr const char* kEmptyInputGuard = "the_input_must_not_be_empty";

/// The guard against NaN in a new layer takes these operators, and this opset.
inline constexpr std::array kNanGuardOperators{"Add", "CumSum", "MatMul", "ReduceSum", "Tanh"};
inline constexpr int kNanGuardOpset = 11;

/// The guard against NaN relies on this. A state that no activation bounds can overflow, and then become NaN.
bool bounds_its_state(const NodeProto& layer);

}  // namespace scanify::workarounds
