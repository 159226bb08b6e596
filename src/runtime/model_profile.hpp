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
  int64_t bound = kUnknown;  // Indices stay below it, and lengths go up to it. A size or a symbol.
};

enum class Extent : uint8_t { time, batch };

/// What a comparison needs to know about a model.
struct Survey {
  std::vector<Input> inputs;
  std::map<int64_t, int64_t> sizes;   // For the symbols that a layer's other operands decide.
  std::map<int64_t, Extent> extents;  // For all the inputs' other symbols.
  int64_t least_time = 0;
  std::vector<Type> types;  // Of its inputs and Casts, and those that its layers compute in.
  bool has_8_bit_products = false;
  bool has_8_bit_lstm = false;
  std::vector<std::string> conditional;  // Recurrences that a run may not reach.
};

Survey survey_of(Model model);

}  // namespace scanify
