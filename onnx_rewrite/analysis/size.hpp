#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnx_rewrite/tensor/tensor.hpp"

namespace onnx_rewrite {

/// The size of an axis, or an integer computed from sizes. It is a number, unknown, or symbolic: an expression such as
/// `2*T + 1`, `N*T` or `T/2`, whose symbols stand for sizes that only a run decides.
///
/// Arithmetic gives an unknown size where a 32-bit integer could wrap round, and where the expression would grow long.
class Size {
 public:
  Size() = default;
  Size(int64_t number) : number_(number) {}  // NOLINT(*-explicit-constructor): most sizes are numbers
  static Size symbol(int64_t id);

  friend bool is_known(const Size& size) { return size.number_.has_value(); }
  friend bool is_symbolic(const Size& size) { return size.expression_ != nullptr; }
  const std::optional<int64_t>& if_known() const { return number_; }
  /// The size must be known.
  int64_t number() const;
  /// Whether it is above 0 whenever all its symbols are.
  bool is_positive() const;
  /// Lists each symbol in it once.
  std::vector<Size> symbols() const;

  /// A coefficient times a product of symbols.
  struct Term {
    int64_t coefficient = 0;
    std::vector<Size> symbols;
  };
  /// The size is their sum, over the denominator. An unknown size has none.
  std::vector<Term> terms() const;
  int64_t denominator() const { return expression_ ? expression_->denominator : 1; }

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  /// The divisor must be known to leave no remainder, as in a Reshape.
  Size divided_exactly(const Size& divisor) const;
  /// Divides as the operator Div does.
  Size divided_rounding_to_zero(const Size& divisor) const;

  /// Whether they are the same expression. Two unknown sizes are, though their values may differ.
  friend bool operator==(const Size& a, const Size& b);
  /// An arbitrary order, for sets and maps.
  struct Order {
    bool operator()(const Size& a, const Size& b) const;
  };

 private:
  using Symbols = std::vector<int64_t>;  // Sorted. Their product is meant.

  /// The sum of the terms, over the denominator.
  struct Expression {
    std::map<Symbols, int64_t> terms;  // Each with its coefficient.
    int64_t denominator = 1;

    bool operator==(const Expression&) const = default;
  };

  static Size simplified(Expression expression);
  /// It gives nothing if it is unknown, or a number too large to compute with.
  std::optional<Expression> as_expression() const;

  std::optional<int64_t> number_;
  std::shared_ptr<const Expression> expression_;
};

inline const Size kUnknown;

using Sizes = std::vector<Size>;
template <class Value>
using BySize = std::map<Size, Value, Size::Order>;

/// An arbitrary order, for sets and maps.
struct SizesOrder {
  bool operator()(const Sizes& a, const Sizes& b) const {
    return std::ranges::lexicographical_compare(a, b, Size::Order());
  }
};

inline Sizes sizes_of(const Ints& numbers) { return {numbers.begin(), numbers.end()}; }
bool all_known(const Sizes& sizes);
/// It gives nothing unless all are known.
std::optional<Ints> numbers_in(const Sizes& sizes);
Size product_of(const Sizes& sizes);

/// Writes a shape as in "[?, 2, 64]".
std::string shape_text(const Sizes& shape);
inline std::string shape_text(const Shape& shape) { return shape_text(sizes_of(shape)); }

}  // namespace onnx_rewrite
