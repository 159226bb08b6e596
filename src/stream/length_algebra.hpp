#pragma once

#include <functional>

#include "onnx_rewrite/editor.hpp"
#include "scanify/report.hpp"
#include "src/stream/sequence.hpp"
#include "src/stream/time_axes.hpp"

namespace scanify::stream {

/// Thrown when a stride does not divide a chunk of one unit. The pass then starts again with a unit this many times as
/// long.
struct UnitTooShort : std::exception {
  explicit UnitTooShort(int64_t factor) : factor(factor) {}
  int64_t factor;
};

/// Throws that unless the divisor divides a rate.
void require_multiple(int64_t rate, int64_t divisor);

/// Computes with sizes that depend on the length of the inputs. Such a size is a sum of symbols: the length itself, and
/// quotients that were rounded down. Each unit adds the same to each, so what holds over one unit holds for any length.
class LengthAlgebra {
 public:
  /// Without `admitted` the sequence ends with a chunk, so that its length is a whole number of units.
  LengthAlgebra(Editor& editor, int64_t unit, std::optional<AdmittedLengths> admitted);

  int64_t unit() const { return unit_; }
  bool ends_with_a_chunk() const { return ends_with_a_chunk_; }
  const AdmittedLengths& admitted() const { return admitted_; }
  Size input_length() const { return counter_ * (unit_ / period()); }

  /// Whether it depends on the length.
  bool varies(const Size& size) const;
  /// For a length of K whole units, a size is `slope * K + offset`.
  struct Line {
    Size slope;
    Size offset;
  };
  std::optional<Line> line_of(const Size& size) const;
  /// Whether it depends on nothing but the length, and along a line.
  bool follows_the_length(const Size& size) const;
  /// The offset of the sequence's length. The sequence is sure to have its steps up to `rate * K` plus this.
  int64_t extra_steps(const Sequence& sequence) const;

  /// Rounds down. The result is unknown unless the size follows the length.
  Size divided(const Size& size, int64_t divisor);
  /// The size for each length from 0 to one unit, both included. It must follow the length.
  Ints table_of(const Size& size) const;
  /// The same for the admitted lengths below one unit, each with the size there.
  std::vector<std::pair<int64_t, int64_t>> admitted_values(const Size& size) const;
  /// The least and the largest value of a size that does not grow with the length. It fails on any other.
  std::pair<int64_t, int64_t> range_of(const Size& size) const;

  /// Admits fewer lengths, if need be, until the size is one number. It must not grow with the length.
  int64_t make_constant(const Size& size);
  /// The same for a function of a size, which must repeat with each unit.
  int64_t make_constant(const Size& size, const std::function<int64_t(int64_t)>& function);
  /// Admits only lengths for which the two are equal. Returns false if there are none.
  bool make_equal(const Size& a, const Size& b);

  /// How a caller computes the size. It gives nothing unless the size is one growing term plus a number.
  std::optional<LengthFormula> formula_of(const Size& size) const;

 protected:
  struct Quotient {
    Size numerator;
    int64_t divisor = 1;
    Ints table;
  };

  /// It counts units if the sequence ends with a chunk, and otherwise steps.
  const Size& counter() const { return counter_; }
  const BySize<Quotient>& quotients() const { return quotients_; }

 private:
  /// How far the counter goes in one unit.
  int64_t period() const { return ends_with_a_chunk_ ? 1 : unit_; }
  /// The symbol's value when the counter is at `count`. It gives nothing if the symbol does not depend on the length.
  std::optional<int64_t> value_of(const Size& symbol, int64_t count) const;
  Size quotient_symbol(const Size& numerator, int64_t divisor);

  Editor& editor_;
  int64_t unit_;
  bool ends_with_a_chunk_;
  AdmittedLengths admitted_;
  Size counter_;
  BySize<Quotient> quotients_;
  BySize<std::map<int64_t, Size>> symbols_by_numerator_and_divisor_;
};

}  // namespace scanify::stream
