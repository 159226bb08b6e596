#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "onnx_rewrite/declined.hpp"
#include "src/target/restriction.hpp"

namespace scanify {

inline constexpr int kOldestTargetOpset = 7;

/// What a runtime may get wrong in a model whose nodes it all runs. A result gets a guard against each.
enum class Fault : uint8_t {
  fuses_pad_into_max_pool,
  trusts_inferred_sizes,
  layers_drop_nan,
  layers_abort_when_empty,
  reads_types_from_names,
  saturates_8_bit_products
};

/// A rewrite that has been measured to make a model faster in a runtime.
enum class Speedup : uint8_t {
  hoisting_from_loops,
  conv_transpose_as_conv,
  short_conv_as_product,
  gather_as_slices,
  grouped_layers_as_one
};

/// What a runtime has, and what it gets wrong.
struct Target {
  using Restrictions = std::map<std::string, std::vector<Restriction>>;  // The key is the operator.

  /// This stands in the place of an operator's name, for all of them.
  static constexpr const char* kEveryOperator = "*";

  std::string name;                 // The user gave this name.
  std::set<std::string> operators;  // One of another domain may have that before its name, as "com.microsoft:Gelu".
  Restrictions restrictions;
  Restrictions wrong_uses;  // It takes these itself, also if it has a fallback, and fails or gives another result.
  Restrictions slow_uses;   // Of layers that it runs right, but faster as Scans.
  std::optional<int> newest_opset;
  std::optional<int> oldest_opset;
  std::optional<std::set<Fault>> faults;   // If its file does not say, it may have any.
  std::set<std::string> fallback;          // It hands the nodes of these operators to the processor, if it must.
  std::optional<std::set<Type>> io_types;  // The model's inputs and outputs may have these. If it is unset, any.
  std::set<Speedup> speedups;
  bool needs_fixed_shapes = false;
  bool needs_all_inputs_read = false;
  bool needs_named_dims = false;
  bool needs_single_file = false;  // It reads no external data.
  bool prefers_unsigned = false;   // This is for the activations of a model in fixed integers.

  std::vector<std::string> unknown_operators;  // Those in a user's file that are no operators of ONNX.

  bool has_all(const std::ranges::range auto& op_types) const {
    return std::ranges::all_of(op_types, [&](const char* op_type) { return has(op_type); });
  }
  bool has(const std::string& op_type) const {
    return operators.contains(op_type) || operators.contains(kEveryOperator);
  }
  bool may_have(Fault fault) const { return !faults || faults->contains(fault); }
  /// Why it does not run the node right: the text of a restriction, or no text if it lacks the operator.
  Obstacle obstacle(const NodeProto& node, Graph& graph) const;
  bool is_slow(const NodeProto& node, Graph& graph) const;
  bool falls_back_on(const std::string& op_type) const {
    return fallback.contains(op_type) || fallback.contains(kEveryOperator);
  }
  /// Whether a node that has an obstacle still gives the right result, on the processor.
  bool hands_over(const NodeProto& node, Graph& graph) const;
  /// Whether it avoids the type in every operator.
  bool lacks(Type type) const;
  bool passes_in_and_out(Type type) const { return !io_types || io_types->contains(type); }
};

}  // namespace scanify
