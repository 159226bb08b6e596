#include "onnx_rewrite/factory/take.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"

namespace onnx_rewrite {

Value folded_as_stored(const std::string& name, NodeFactory& f) {
  Scope& scope = f.scope();
  Value folded = f.folded(name);
  if (!folded.constant) return folded;
  std::string stored = name;
  while (scope.producer(stored) != nullptr && only_moves_elements(*scope.producer(stored))) {
    stored = input_of(*scope.producer(stored), 0);
  }
  return bits_of(scope.fact(stored).type) < bits_of(folded.constant->type()) ? f.value(name) : folded;
}

Value take(const Part& part, const std::vector<int>& directions, NodeFactory& f) {
  Value value = folded_as_stored(part.name, f);
  const Fact fact = f.fact(value);
  Ints places;  // Among the result's axes, of each axis that stays.
  for (int64_t at = 0; at < fact.rank(); ++at) {
    const Part::Axis& axis = part.axes[at];
    const int64_t now = std::ssize(places);
    const bool is_one_place = axis.direction == Part::kOnePlace;
    if (axis.count || (is_one_place && fact.dim(at) != 1)) {
      value = f.slice(value, now, axis.start, axis.start + axis.count.value_or(1));
    }
    if (axis.is_reversed) value = f.reverse(value, now);
    const int64_t next = places.empty() ? 0 : std::ranges::max(places) + 1;
    if (!is_one_place) {
      places.push_back(std::ranges::find(directions, axis.direction) - directions.begin());
    } else if (next < std::ssize(directions) && !part.runs_in(directions[next])) {
      places.push_back(next);
    } else {
      value = f.squeeze(value, now);
    }
  }
  if (!std::ranges::is_sorted(places)) {
    Ints order = first_numbers(std::ssize(places));
    std::ranges::sort(order, {}, [&](int64_t axis) { return places[axis]; });
    value = f.transpose(value, order);
  }
  Ints missing = first_numbers(std::ssize(directions));
  std::erase_if(missing, [&](int64_t place) { return std::ranges::count(places, place) > 0; });
  return missing.empty() ? value : f.unsqueeze(value, missing);
}

}  // namespace onnx_rewrite
