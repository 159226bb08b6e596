#include "onnx_rewrite/analysis/size.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {
namespace {

constexpr size_t kMaxTerms = 8;
constexpr size_t kMaxSymbolsInTerm = 8;

/// No integer type of a shape wraps round on it, and the product of two fits int64.
bool fits_int32(int64_t number) { return std::in_range<int32_t>(number) && std::in_range<int32_t>(-number); }

}  // namespace

Size Size::symbol(int64_t id) { return simplified({.terms = {{{id}, 1}}}); }

int64_t Size::number() const {
  if (!number_) throw InternalError("a size that is not known was used as a number");
  return *number_;
}

bool Size::is_positive() const {
  if (!expression_) return number_ > 0;
  return std::ranges::all_of(expression_->terms, [](const auto& term) { return term.second > 0; });
}

Sizes Size::symbols() const {
  if (!expression_) return {};
  std::set<int64_t> ids;
  for (const auto& [symbols, coefficient] : expression_->terms) ids.insert(symbols.begin(), symbols.end());
  Sizes found;
  for (const int64_t id : ids) found.push_back(symbol(id));
  return found;
}

std::vector<Size::Term> Size::terms() const {
  if (number_) return {{*number_}};
  if (!expression_) return {};
  std::vector<Term> found;
  for (const auto& [ids, coefficient] : expression_->terms) {
    Term& term = found.emplace_back(Term{coefficient});
    for (const int64_t id : ids) term.symbols.push_back(symbol(id));
  }
  return found;
}

std::optional<Size::Expression> Size::as_expression() const {
  if (expression_) return *expression_;
  if (!number_ || !fits_int32(*number_)) return std::nullopt;
  return Expression{.terms = {{Symbols(), *number_}}};
}

Size Size::simplified(Expression expression) {
  auto& [terms, denominator] = expression;
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  if (terms.empty()) return 0;
  int64_t common = denominator;
  for (const auto& [symbols, coefficient] : terms) common = std::gcd(common, coefficient);
  if (denominator < 0) common = -common;
  denominator /= common;
  for (auto& [symbols, coefficient] : terms) {
    coefficient /= common;
    if (!fits_int32(coefficient) || symbols.size() > kMaxSymbolsInTerm) return kUnknown;
  }
  if (terms.size() > kMaxTerms || !fits_int32(denominator)) return kUnknown;
  if (terms.size() == 1 && terms.begin()->first.empty()) return denominator == 1 ? terms.begin()->second : kUnknown;
  Size size;
  size.expression_ = std::make_shared<const Expression>(std::move(expression));
  return size;
}

Size operator+(const Size& a, const Size& b) {
  if (a == 0 || b == 0) return a == 0 ? b : a;
  const std::optional<Size::Expression> x = a.as_expression();
  const std::optional<Size::Expression> y = b.as_expression();
  if (!x || !y) return kUnknown;
  Size::Expression sum{.denominator = x->denominator * y->denominator};
  for (const auto& [symbols, coefficient] : x->terms) sum.terms[symbols] += coefficient * y->denominator;
  for (const auto& [symbols, coefficient] : y->terms) sum.terms[symbols] += coefficient * x->denominator;
  return Size::simplified(std::move(sum));
}

Size operator-(const Size& a, const Size& b) { return a + (b * -1); }

Size operator*(const Size& a, const Size& b) {
  if (a == 0 || b == 0) return 0;
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const std::optional<Size::Expression> x = a.as_expression();
  const std::optional<Size::Expression> y = b.as_expression();
  if (!x || !y) return kUnknown;
  Size::Expression product{.denominator = x->denominator * y->denominator};
  for (const auto& [left, left_coefficient] : x->terms) {
    for (const auto& [right, right_coefficient] : y->terms) {
      Size::Symbols symbols;
      std::ranges::merge(left, right, std::back_inserter(symbols));
      int64_t& coefficient = product.terms[symbols];
      coefficient += left_coefficient * right_coefficient;
      if (!fits_int32(coefficient)) return kUnknown;
    }
  }
  return Size::simplified(std::move(product));
}

Size Size::divided_exactly(const Size& divisor) const {
  const std::optional<Expression> x = as_expression();
  const std::optional<Expression> y = divisor.as_expression();
  if (!x || !y || divisor == 0) return kUnknown;
  if (*this == 0) return 0;
  if (y->terms.size() > 1) return x == y ? 1 : kUnknown;
  const auto& [cancelled, factor] = *y->terms.begin();
  Expression quotient{.denominator = x->denominator * factor};
  for (const auto& [symbols, coefficient] : x->terms) {
    if (!std::ranges::includes(symbols, cancelled)) return kUnknown;
    Symbols rest;
    std::ranges::set_difference(symbols, cancelled, std::back_inserter(rest));
    quotient.terms[rest] = coefficient * y->denominator;
  }
  return simplified(std::move(quotient));
}

Size Size::divided_rounding_to_zero(const Size& divisor) const {
  if (number_ && divisor.number_) {
    return divisor != 0 && fits_int32(*number_) ? *number_ / *divisor.number_ : kUnknown;
  }
  const Size quotient = divided_exactly(divisor);
  return quotient.expression_ && quotient.expression_->denominator != 1 ? kUnknown : quotient;
}

bool operator==(const Size& a, const Size& b) {
  if (a.expression_ && b.expression_) return *a.expression_ == *b.expression_;
  return a.number_ == b.number_ && a.expression_ == b.expression_;
}

bool Size::Order::operator()(const Size& a, const Size& b) const {
  if (!a.expression_ || !b.expression_) {
    return std::pair(is_symbolic(a), a.number_) < std::pair(is_symbolic(b), b.number_);
  }
  return std::tie(a.expression_->terms, a.expression_->denominator) <
         std::tie(b.expression_->terms, b.expression_->denominator);
}

bool all_known(const Sizes& sizes) {
  return std::ranges::all_of(sizes, [](const Size& size) { return is_known(size); });
}

std::optional<Ints> numbers_in(const Sizes& sizes) {
  if (!all_known(sizes)) return std::nullopt;
  Ints numbers(sizes.size());
  std::ranges::transform(sizes, numbers.begin(), &Size::number);
  return numbers;
}

Size product_of(const Sizes& sizes) { return std::accumulate(sizes.begin(), sizes.end(), Size(1), std::multiplies()); }

std::string shape_text(const Sizes& shape) {
  std::vector<std::string> dims;
  for (const Size& dim : shape) dims.push_back(is_known(dim) ? std::to_string(dim.number()) : "?");
  return fmt::format("[{}]", fmt::join(dims, ", "));
}

}  // namespace onnx_rewrite
