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

/// A value with a time axis. Time is counted in units: a unit is the shortest chunk that every stride divides.
///
/// After K units the whole value has `rate * K + extra` steps, and the chunks have given those up to `rate * K + lead`.
/// So a left Pad adds to both `lead` and `extra`, a right Pad to `extra` alone, and a kernel takes from both.
struct Sequence {
  std::string chunk;   // The steps of this call.
  std::string prefix;  // The `lead` steps before the first chunk, such as padding. It is empty if there are none.
  int64_t axis = 0;
  int64_t rate = 1;
  int64_t lead = 0;  // If negative, the stream starts with that many steps that the whole value does not have.
  int64_t extra = 0;
  // The axis may hold more than time, as when a Reshape has folded it into a batch. It is then [outer, time, inner].
  Size outer = 1;
  Size inner = 1;
  bool repeats = false;  // All its steps are equal.

  // The nodes that a refusal names.
  std::string shortened_by;  // This node made `lead` negative.
  std::string extended_by;   // This node took `extra` past `lead`.
  std::string resized_by;    // This node was the last to change `extra`.

  bool is_folded() const { return outer != 1 || inner != 1; }
  /// The size of the axis, for this many steps.
  Size size_for(const Size& steps) const { return outer * steps * inner; }
};

/// A value that depends on where the sequence ends, such as its length, its last step or its mean. Each call computes
/// it for the sequence so far.
struct SoFar {
  std::string source;         // The node that took it from a sequence.
  bool may_round_up = false;  // Its size is rounded down, but a Div rounds it up while it is still negative.
  std::string obstacle;       // If not empty, why only its shape can be had.
};

inline int64_t floor_div(int64_t a, int64_t positive) { return (a / positive) - (a % positive < 0 ? 1 : 0); }
inline int64_t floor_mod(int64_t a, int64_t positive) { return a - (floor_div(a, positive) * positive); }
inline int64_t ceil_div(int64_t a, int64_t positive) { return -floor_div(-a, positive); }

}  // namespace scanify::stream
