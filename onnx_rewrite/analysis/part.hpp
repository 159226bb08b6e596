// Follows a part of a value back through the nodes that only move elements, however they spell it.
#pragma once

#include <compare>

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// Some elements of a value, laid out along numbered directions. Along a direction that no axis runs in, the part is
/// the same everywhere, as in broadcasting.
struct Part {
  static constexpr int kOnePlace = -1;

  /// What it takes of one axis of the value: one place, or a stretch that runs in a direction.
  struct Axis {
    int direction = kOnePlace;
    int64_t start = 0;
    std::optional<int64_t> count;  // Nothing for one place, and for the whole axis.
    bool is_reversed = false;

    auto operator<=>(const Axis&) const = default;
  };

  std::string name;
  std::vector<Axis> axes;

  bool runs_in(int direction) const;
  bool is_reversed_in(int direction) const;
  Part reversed_in(int direction) const;

  auto operator<=>(const Part&) const = default;
};

/// Spelled so that equal parts compare equal: an axis of size 1 is one place, and a whole axis has no count. Nothing
/// unless the value has that many axes.
std::optional<Part> part_of(const std::string& name, std::vector<Part::Axis> axes, Scope& scope);

/// Gives the part that is all of a value whose rank is known. Each axis runs in the direction of its number.
std::optional<Part> whole_of(const std::string& name, Scope& scope);

/// What an operand that is broadcast gives to these axes of the result.
std::optional<Part> broadcast_part(const std::string& operand, const std::vector<Part::Axis>& axes, Scope& scope);

/// Finds the same elements in an operand of the value's producer. It gives nothing if that computes them, or is not
/// known not to.
std::optional<Part> moved_from(const Part& part, Scope& scope);

/// The part itself, and then each earlier place of its elements, up to a limit.
std::vector<Part> history_of(const Part& part, Scope& scope);
inline Part origin_of(const Part& part, Scope& scope) { return history_of(part, scope).back(); }

/// It gives nothing unless the value is the list 0, 1, 2 and so on. The length may be unknown.
std::optional<Size> length_of_count(const std::string& name, Scope& scope);

}  // namespace onnx_rewrite
