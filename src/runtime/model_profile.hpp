#pragma once

#include <map>

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/model.hpp"
#include "src/common.hpp"

namespace scanify {

/// What the graph does with an input, which decides the values that are valid for it.
enum class Role : uint8_t { data, weights, lengths, indices, mask };

struct Input {
  std::string name;
  Fact fact;
  bool has_default = false;
  Role role = Role::data;
  Size bound;  // Indices stay below it, and lengths go up to it. A size or a symbol.
};

enum class AxisKind : uint8_t { time, batch };

/// What it takes to make up inputs for a model, and to judge its outputs.
struct ModelProfile {
  std::vector<Input> inputs;
  BySize<int64_t> sizes;        // For the symbols that a layer's other operands decide.
  BySize<AxisKind> axis_kinds;  // All other symbols of the inputs have one.
  int64_t least_time = 0;
  std::vector<Type> types;  // Of its inputs and Casts, and those that its layers compute in.
  bool has_8_bit_products = false;
  bool has_8_bit_lstm = false;
  int dequantized_constants = 0;
  std::vector<std::string> conditional;  // Recurrences that a run may not reach.
};

ModelProfile profile_of(Model model);

}  // namespace scanify
