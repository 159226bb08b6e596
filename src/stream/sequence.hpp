// What a value of the whole-sequence model becomes when the input arrives in chunks. A value that is neither of these
// two does not depend on time, and is called steady.
#pragma once

#include <limits>
#include <string>

#include "onnx_rewrite/analysis/size.hpp"
#include "src/common.hpp"

namespace scanify::stream {

/// No stride, history or padding may span more steps.
inline constexpr int64_t kMaxSteps = int64_t{1} << 24;
/// A Slice that ends here reaches the end of any axis.
inline constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Padding that is copied from the sequence's own steps: it reflects them, or it repeats the one at the edge.
struct CopiedPadding {
  int64_t steps = 0;
  bool reflects = false;
};

/// A value with a time axis. Time is counted in units: a unit is the shortest chunk that every stride divides.
///
/// After K units the chunks have given the value's steps up to `rate * K + lead`. So a Pad in front adds to both `lead`
/// and `length`, a Pad at the end to `length` alone, and a kernel takes from both. A chunk may hold steps that the
/// whole value does not have, before its first or after its last. These are called the steps outside it.
struct Sequence {
  std::string chunk;   // The steps of this call.
  std::string prefix;  // The `lead` steps before the first chunk, such as padding. It is empty if there are none.
  int64_t axis = 0;
  int64_t rate = 1;
  int64_t lead = 0;  // If negative, the stream starts with that many steps outside.
  Size length;       // The whole value has this many steps.
  // The axis may hold more than time, as when a Reshape has folded it into a batch. It is then [outer, time, inner].
  Size outer = 1;
  Size inner = 1;
  bool repeats = false;   // All its steps are equal.
  bool is_finite = true;  // The steps outside are finite, so a product with 0 clears them.
  /// This is still to be put in front, and the other fields do not count it. The kernel that reads it does that, since
  /// the kernel waits for the steps that it copies anyway.
  CopiedPadding pending_front;

  bool is_folded() const { return outer != 1 || inner != 1; }
  /// The size of the axis, for this many steps.
  Size size_for(const Size& steps) const { return outer * steps * inner; }
  Size whole_size() const { return size_for(length + pending_front.steps); }

  /// Makes `factor` steps of each.
  void stretch(int64_t factor) {
    rate *= factor;
    lead *= factor;
    length = length * factor;
  }
};

/// A number that was computed from the length.
struct Fraction {
  Size numerator;
  int64_t denominator = 1;
};

/// A value that is not known in the first call, such as the sequence's length, its last step or its mean. Each call
/// computes it for the sequence so far.
struct SoFar {
  std::string source;                // The node that took it from a sequence.
  bool may_round_up = false;         // Its size is rounded down, but a Div rounds it up while it is still negative.
  std::optional<Fraction> fraction;  // It is set if the value is one such number in floating point.
  int64_t flush = 0;                 // It is the original's after this many steps of padding.
  /// It is set if the value follows from the first steps alone, and is final after this many units.
  std::optional<int64_t> final_after;
};

inline int64_t floor_div(int64_t a, int64_t positive) { return (a / positive) - (a % positive < 0 ? 1 : 0); }
inline int64_t floor_mod(int64_t a, int64_t positive) { return a - (floor_div(a, positive) * positive); }
inline int64_t ceil_div(int64_t a, int64_t positive) { return -floor_div(-a, positive); }

}  // namespace scanify::stream
