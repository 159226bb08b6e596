#pragma once

#include "tests/support/support.hpp"

namespace scanify {

/// A Scan or a Loop around a step that is given as text. It reads x [N, 3] and the states, each [N, 4], and defines
/// each state's name with a 2 after it. The result's outputs are Y and the last states. These constants are there to
/// read: W [3, 4 * gates], R [4, 4 * gates], their transposes Wt and Rt, both stacked as WR, the vectors B and B2 and,
/// of size 4, P; the number `one`; and `at0` to `at4` and `columns`, for Slices.
struct Recurrent {
  std::string step;
  int64_t gates = 1;
  std::vector<std::string> states{"h"};
  std::string output = "h2";
  bool is_loop = false;
  /// Nodes that define M [T, N, 1] from X and `lengths`. The step then reads it as m.
  std::string mask;
  bool is_reversed = false;  // The inputs and Y are reversed around it, as Keras does.

  ModelProto model() const;
  /// For 3 rows of 6 steps. One row has no steps, if there are lengths.
  NamedTensors feeds(double scale = 1) const;
};

}  // namespace scanify
