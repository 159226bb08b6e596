#pragma once

#include "src/runtime/runtime.hpp"
#include "src/verify/allowance.hpp"

namespace scanify {

/// How far the original's outputs move from one input to another, which decides how far they may differ.
class Variations {
 public:
  Variations(const Arithmetic& arithmetic, std::optional<double> tolerance)
      : arithmetic_(arithmetic), tolerance_(tolerance) {}

  /// `others` are its outputs for other inputs of the same sizes.
  void add(const NamedLists& outputs, const NamedLists& others);
  /// The same movements, for models that compute otherwise.
  Variations with(const Arithmetic& arithmetic) const;

  Allowance allowance(const std::string& output) const;
  /// Whether other inputs ever moved it further than a rounding would.
  bool moves(const std::string& output) const { return by_output_.contains(output) && by_output_.at(output).moves; }
  const Arithmetic& arithmetic() const { return arithmetic_; }
  /// The relative change of an input that stands for a rounding, or 0 with --tolerance, which excuses nothing.
  double nudge() const { return tolerance_ ? 0 : arithmetic_.nudge(); }

 private:
  struct Variation {
    Type type = Type::unknown;
    double distance = 0;  // The furthest. Where the other inputs gave no such output, its magnitude.
    bool moves = false;
  };

  Arithmetic arithmetic_;
  std::optional<double> tolerance_;
  std::map<std::string, Variation> by_output_;
};

}  // namespace scanify
