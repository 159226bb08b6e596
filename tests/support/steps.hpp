#pragma once

#include "tests/support/support.hpp"

namespace scanify {

/// A recurrence as a tracing exporter writes it, from X [batch, length, 3] to Y.
///
/// In `step`, `@` stands for the number of the step, `<` for that of the step before, and `^` for the one before that.
/// It reads x@ [batch, 3], and defines h@ [batch, 4] and perhaps c@. Before the first step those are zeros. These
/// constants are there to read: W [3, 4 * gates], R [4, 4 * gates], B [4 * gates], P [4], and the lists `at0` to `at2`.
struct UnrolledSteps {
  enum class Read : uint8_t { gather, slice, split };
  enum class Join : uint8_t { stack, growing, scatters, last_only };

  std::string step = "a@ = MatMul (x@, W) b@ = Gemm (h<, R, B) s@ = Add (a@, b@) h@ = Tanh (s@)";
  int64_t gates = 1;
  std::string first_step;  // It is empty if that step is as the others.
  Read read = Read::gather;
  Join join = Join::stack;
  bool is_backward = false;

  static UnrolledSteps lstm();
  /// The weights are the same for all sizes.
  ModelProto model(int64_t length, int64_t batch = 1) const;
};

/// The nodes of all graphs, without the Constants.
int64_t size_of(const ModelProto& model);

}  // namespace scanify
