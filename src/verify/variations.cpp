#include "src/verify/variations.hpp"

#include <algorithm>

#include "src/verify/difference.hpp"

namespace scanify {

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

Variations Variations::with(const Arithmetic& arithmetic) const {
  Variations other = *this;
  other.arithmetic_ = arithmetic;
  return other;
}

Allowance Variations::allowance(const std::string& output) const {
  if (tolerance_) return {.tolerance = *tolerance_};
  const auto found = by_output_.find(output);
  return found != by_output_.end() ? arithmetic_.allowance(found->second.type, found->second.distance) : Allowance();
}

}  // namespace scanify
