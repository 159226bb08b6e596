#include "src/stream/lengths.hpp"

#include <algorithm>

namespace scanify::stream {

Lengths::Lengths(NodeFactory& f, int64_t unit, std::optional<AdmittedLengths> admitted)
    : LengthAlgebra(f.editor(), unit, admitted), f_(f), chunk_units_(Size::symbol(f.editor().new_symbol_id())) {}

Sizes Lengths::shape_with(const Sequence& sequence, const Size& size) const {
  Sizes shape = f_.scope().fact(sequence.chunk).shape.value_or(Sizes());
  if (sequence.axis >= std::ssize(shape)) fail("the shape of what it computes cannot be worked out");
  shape[sequence.axis] = size;
  return shape;
}

void Lengths::learn_sizes_of(const std::string& name) {
  const Fact fact = f_.scope().fact(name);
  for (int64_t axis = 0; axis < fact.rank(); ++axis) {
    if (!can_measure(fact.dim(axis))) define(fact.dim(axis), f_.size(f_.value(name), axis));
  }
}

bool Lengths::can_measure(const Size& size) const {
  const auto is_defined = [&](const Size& part) { return values_.contains(part) || quotients().contains(part); };
  return size != kUnknown && (is_defined(size) || std::ranges::all_of(size.symbols(), is_defined));
}

Value Lengths::measured(const Size& size) {
  if (is_known(size)) return f_.ints({size.number()});
  if (!can_measure(size)) fail("it takes a size that cannot be worked out from the inputs' shapes");
  if (const auto found = values_.find(size); found != values_.end()) return found->second;
  if (const auto quotient = quotients().find(size); quotient != quotients().end()) {
    // Div rounds toward zero, and Mod gives what rounding down leaves.
    const Value numerator = measured(quotient->second.numerator);
    const Value divisor = f_.ints({quotient->second.divisor});
    return values_[size] = (numerator - f_.op("Mod", {numerator, divisor})) / divisor;
  }
  Value sum;
  for (const auto& [coefficient, symbols] : size.terms()) {
    Value product = coefficient != 1 || symbols.empty() ? f_.ints({coefficient}) : Value();
    for (const Size& symbol : symbols) product = product ? product * measured(symbol) : measured(symbol);
    sum = sum + product;
  }
  return values_[size] = size.denominator() == 1 ? sum : sum / f_.ints({size.denominator()});
}

Value Lengths::measured(const Sizes& sizes) {
  if (const std::optional<Ints> numbers = numbers_in(sizes)) return f_.ints(*numbers);
  Values parts;
  for (const Size& size : sizes) parts.push_back(measured(size));
  return f_.concat(parts, 0);
}

}  // namespace scanify::stream
