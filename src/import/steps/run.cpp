#include "src/import/steps/run.hpp"

#include <algorithm>
#include <utility>

namespace scanify::steps {

std::optional<Place> Runs::place_of(ExpressionId id) const {
  if (const auto found = places.find(id); found != places.end()) return found->second;
  const Expression& part = expressions[id];
  if (!part.is(Computation::Kind::part)) return std::nullopt;
  return Place{{part.operands[0], part.computation.axis, part.computation.count}, part.computation.start};
}

int64_t Runs::size_of(const Source& source) const {
  if (source.is_a_run()) return all[source.run].steps;
  return expressions[source.whole].fact.dim(source.axis).number() - source.width + 1;
}

ExpressionId Runs::at(const Place& place) const {
  const Source& source = place.source;
  if (!contains(place)) return kNoExpression;
  if (source.is_a_run()) return all[source.run].values[source.value].in_steps[place.index];
  return expressions.part(source.whole, source.axis, place.index, source.width);
}

std::vector<bool> read_by_next_step(const Step& step) {
  std::vector<bool> is_read(step.size());
  for (const StepValue& value : step) {
    for (const Operand& operand : value.operands) {
      if (operand.delay > 0) is_read[operand.value] = true;
    }
  }
  return is_read;
}

std::vector<bool> recurrent_values(const Step& step) {
  std::vector<bool> is_recurrent(step.size(), true);
  const auto reads_one = [&](const Operand& operand) { return operand.varies() && is_recurrent[operand.value]; };
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (size_t at = 0; at < step.size(); ++at) {
      if (!is_recurrent[at] || std::ranges::any_of(step[at].operands, reads_one)) continue;
      is_recurrent[at] = false;
      has_changed = true;
    }
  }
  return is_recurrent;
}

}  // namespace scanify::steps
