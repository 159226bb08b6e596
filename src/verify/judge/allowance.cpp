#include "src/verify/judge/allowance.hpp"

#include "src/verify/judge/difference.hpp"

#include <algorithm>

namespace scanify {
namespace {

Allowance allowance_of(Type type) {
  switch (type) {
    case Type::float64: return {1e-9, 1e-14};
    case Type::float32: return {1e-4, 2e-6};
    case Type::float16: return {1e-2, 4e-3};
    case Type::bfloat16: return {5e-2, 2e-2};
    default: return {};
  }
}

Allowance coarser(const Allowance& a, const Allowance& b) { return a.tolerance > b.tolerance ? a : b; }

bool is_8_bit(const ModelProfile& profile) { return profile.has_8_bit_products || profile.has_8_bit_lstm; }

}  // namespace

Arithmetic::Arithmetic(const ModelProfile& expected, const ModelProfile& actual)
    : coarsest_(allowance_of(Type::float64)) {
  if (is_8_bit(expected) || is_8_bit(actual)) {
    tolerance_of_8_bits_ = is_8_bit(expected) == is_8_bit(actual) ? 2e-2 : 0.1;
  }
  if (actual.dequantized_constants > expected.dequantized_constants) tolerance_of_8_bits_ = 0.1;
  for (const Type type : expected.types) coarsest_ = coarser(coarsest_, allowance_of(type));
  nudge_ = std::max(coarsest_.tolerance, is_8_bit(expected) ? tolerance_of_8_bits_ : 0) / 10;
  for (const Type type : actual.types) coarsest_ = coarser(coarsest_, allowance_of(type));
}

Allowance Arithmetic::allowance_without_8_bit_error(Type type, double variation) const {
  Allowance allowance = is_floating(type) ? coarser(coarsest_, allowance_of(type)) : Allowance();
  allowance.variation = variation;
  return allowance;
}

Allowance Arithmetic::allowance(Type type, double variation) const {
  Allowance allowance = allowance_without_8_bit_error(type, variation);
  if (is_floating(type)) allowance.tolerance = std::max(allowance.tolerance, tolerance_of_8_bits_);
  return allowance;
}

void Variations::add(const NamedLists& outputs, const NamedLists& others) {
  for (const auto& [name, list] : outputs) {
    Variation& variation = by_output_[name];
    if (variation.type == Type::unknown) variation.type = element_type(list);
    const auto other = others.find(name);
    const std::optional<double> moved = other != others.end() ? largest_distance(list, other->second) : std::nullopt;
    variation.distance = std::max(variation.distance, moved ? *moved : largest_magnitude(list));
    variation.moves = variation.moves || other == others.end() ||
                      !difference(list, other->second, {.rounding = allowance(name).rounding}).mismatch.empty();
  }
}

Allowance Variations::allowance(const std::string& output) const {
  if (tolerance_) return {.tolerance = *tolerance_};
  const auto found = by_output_.find(output);
  return found != by_output_.end() ? arithmetic_.allowance(found->second.type, found->second.distance) : Allowance();
}

}  // namespace scanify
