#include "src/stream/length_algebra.hpp"

#include <algorithm>
#include <numeric>

namespace scanify::stream {
namespace {

/// The term of a size that has no symbol.
int64_t number_in(const Size& size) {
  const std::vector<Size::Term> terms = size.terms();
  return !terms.empty() && terms[0].symbols.empty() ? terms[0].coefficient : 0;
}

}  // namespace

void require_multiple(int64_t rate, int64_t divisor) {
  if (rate % divisor != 0) throw UnitTooShort(divisor / std::gcd(rate, divisor));
}

LengthAlgebra::LengthAlgebra(Editor& editor, int64_t unit, std::optional<AdmittedLengths> admitted)
    : editor_(editor),
      unit_(unit),
      ends_with_a_chunk_(!admitted),
      admitted_(admitted.value_or(AdmittedLengths())),
      counter_(Size::symbol(editor.new_symbol_id())) {
  require_multiple(unit, admitted_.multiple);
}

std::optional<int64_t> LengthAlgebra::value_of(const Size& symbol, int64_t count) const {
  if (symbol == counter_) return count;
  const auto found = quotients_.find(symbol);
  return found != quotients_.end() ? std::optional(found->second.table[count]) : std::nullopt;
}

bool LengthAlgebra::varies(const Size& size) const {
  return std::ranges::any_of(size.symbols(), [&](const Size& symbol) { return value_of(symbol, 0).has_value(); });
}

std::optional<LengthAlgebra::Line> LengthAlgebra::line_of(const Size& size) const {
  Line line{0, 0};
  for (const auto& [coefficient, symbols] : size.terms()) {
    Sizes factors{coefficient};
    Sizes varying;
    for (const Size& symbol : symbols) (value_of(symbol, 0) ? varying : factors).push_back(symbol);
    if (varying.size() > 1) return std::nullopt;
    const auto at = [&](int64_t count) { return varying.empty() ? 1 : value_of(varying[0], count).value_or(0); };
    line = {line.slope + (product_of(factors) * (at(period()) - at(0))), line.offset + (product_of(factors) * at(0))};
  }
  const bool is_a_line =
      size != kUnknown && size.denominator() == 1 && line.slope != kUnknown && line.offset != kUnknown;
  return is_a_line ? std::optional(line) : std::nullopt;
}

bool LengthAlgebra::follows_the_length(const Size& size) const {
  const auto is_ours = [&](const Size& symbol) { return varies(symbol); };
  return line_of(size) && std::ranges::all_of(size.symbols(), is_ours);
}

int64_t LengthAlgebra::extra_steps(const Sequence& sequence) const {
  const Size offset = line_of(sequence.length).value_or(Line()).offset;
  if (!is_known(offset)) fail("it spans more than {} steps", kMaxSteps);
  return offset.number();
}

Size LengthAlgebra::divided(const Size& size, int64_t divisor) {
  if (size.denominator() != 1) return divided(size * size.denominator(), divisor * size.denominator());
  if (!follows_the_length(size) || divisor > kMaxSteps) return kUnknown;
  if (is_known(size)) return floor_div(size.number(), divisor);

  // Equal quotients should get one symbol. So what divides evenly is taken out, the fraction is reduced, and a
  // quotient of a quotient becomes one.
  Size whole = floor_div(number_in(size), divisor);
  Size terms = 0;
  int64_t common = divisor;
  for (const auto& [coefficient, symbols] : size.terms()) {
    if (symbols.empty()) continue;
    if (coefficient % divisor == 0) {
      whole = whole + (symbols[0] * (coefficient / divisor));
    } else {
      terms = terms + (symbols[0] * coefficient);
      common = std::gcd(common, coefficient);
    }
  }
  if (terms == 0) return whole;
  const int64_t slope = line_of(terms).value_or(Line()).slope.number();
  require_multiple(slope, divisor);
  if (slope < 0) return whole - divided(Size(divisor - 1 - floor_mod(number_in(size), divisor)) - terms, divisor);
  const Size numerator = terms.divided_exactly(common);
  const int64_t rest = floor_mod(number_in(size), divisor) / common;
  if (const auto inner = quotients_.find(numerator); inner != quotients_.end()) {
    const Quotient& quotient = inner->second;
    return divided(quotient.numerator + (rest * quotient.divisor), quotient.divisor * (divisor / common)) + whole;
  }
  return quotient_symbol(numerator + rest, divisor / common) + whole;
}

Size LengthAlgebra::quotient_symbol(const Size& numerator, int64_t divisor) {
  Size& symbol = symbols_by_numerator_and_divisor_[numerator][divisor];
  if (symbol != kUnknown) return symbol;
  if (std::ssize(quotients_) * unit_ >= kMaxSteps) fail("the strides up to it span more than {} steps", kMaxSteps);
  Ints table = table_of(numerator);
  for (int64_t& value : table) value = floor_div(value, divisor);
  if (std::ranges::count(table, table[0]) == std::ssize(table)) return symbol = table[0];
  symbol = Size::symbol(editor_.new_symbol_id());
  quotients_[symbol] = {numerator, divisor, std::move(table)};
  return symbol;
}

Ints LengthAlgebra::table_of(const Size& size) const {
  if (!follows_the_length(size)) fail("how far it reaches along time cannot be worked out");
  Ints table(period() + 1, number_in(size));
  for (const auto& [coefficient, symbols] : size.terms()) {
    if (symbols.empty()) continue;
    const Ints* values = symbols[0] != counter_ ? &quotients_.at(symbols[0]).table : nullptr;
    for (int64_t count = 0; count <= period(); ++count) {
      table[count] += coefficient * (values != nullptr ? (*values)[count] : count);
    }
  }
  return table;
}

std::vector<std::pair<int64_t, int64_t>> LengthAlgebra::admitted_values(const Size& size) const {
  const Ints table = table_of(size);
  std::vector<std::pair<int64_t, int64_t>> values;
  for (int64_t length = admitted_.remainder(); length < period(); length += admitted_.multiple) {
    values.emplace_back(length, table[length]);
  }
  return values;
}

std::pair<int64_t, int64_t> LengthAlgebra::range_of(const Size& size) const {
  if (is_known(size)) return {size.number(), size.number()};
  if (line_of(size).value_or(Line()).slope != 0) {
    fail("the steps that it adds or drops are no fixed number, as when it pads to a fixed length");
  }
  const auto [least, most] = std::ranges::minmax(admitted_values(size), {}, &std::pair<int64_t, int64_t>::second);
  return {least.second, most.second};
}

int64_t LengthAlgebra::make_constant(const Size& size) {
  const auto [least, most] = range_of(size);
  return least == most ? least : make_constant(size, std::identity());
}

int64_t LengthAlgebra::make_constant(const Size& size, const std::function<int64_t(int64_t)>& function) {
  const Ints table = table_of(size);
  const int64_t wanted = function(table[admitted_.example % period()]);
  const auto holds = [&] {
    for (int64_t length = admitted_.remainder(); length < period(); length += admitted_.multiple) {
      if (function(table[length]) != wanted) return false;
    }
    return true;
  };
  const int64_t step = admitted_.multiple;
  while (unit_ % admitted_.multiple != 0 || !holds()) admitted_.multiple += step;
  return wanted;
}

bool LengthAlgebra::make_equal(const Size& a, const Size& b) {
  if (a == b) return a != kUnknown;
  const Size difference = a - b;
  if (!follows_the_length(difference) || line_of(difference).value_or(Line()).slope != 0) return false;
  if (table_of(difference)[admitted_.example % period()] != 0) {
    const std::vector<std::pair<int64_t, int64_t>> values = admitted_values(difference);
    const auto equal = std::ranges::find(values, 0, &std::pair<int64_t, int64_t>::second);
    if (equal == values.end()) return false;
    admitted_.example = equal->first;
  }
  return make_constant(difference) == 0;
}

std::optional<LengthFormula> LengthAlgebra::formula_of(const Size& size) const {
  const int64_t plus = number_in(size);
  const std::vector<Size::Term> terms = (size - plus).terms();
  if (!follows_the_length(size) || terms.size() != 1 || terms[0].coefficient < 1) return std::nullopt;
  const LengthStage last{.times = terms[0].coefficient, .plus = plus};
  if (terms[0].symbols[0] == counter_) return LengthFormula{last};

  const Quotient& quotient = quotients_.at(terms[0].symbols[0]);
  std::optional<LengthFormula> formula = formula_of(quotient.numerator);
  if (!formula) return formula;
  formula->back().over = quotient.divisor;
  if (last.times == 1) {
    formula->back().plus += plus * quotient.divisor;
  } else {
    formula->push_back(last);
  }
  return formula;
}

}  // namespace scanify::stream
