#include "src/stream/flow.hpp"

#include <algorithm>
#include <numeric>

namespace scanify::stream {
namespace {

Sizes dynamic_input_dims(Scope& scope) {
  Sizes sizes;
  for (const ValueInfoProto& input : scope.editor().graph().input()) {
    for (const Size& size : scope.fact(input.name()).shape.value_or(Sizes())) {
      if (is_symbolic(size) && std::ranges::count(sizes, size) == 0) sizes.push_back(size);
    }
  }
  return sizes;
}

Fact with_size(Fact fact, int64_t axis, const Size& size) {
  if (fact.shape) fact.shape->at(axis) = size;
  return fact;
}

}  // namespace

void require_multiple(int64_t rate, int64_t divisor) {
  if (rate % divisor != 0) throw UnitTooShort(divisor / std::gcd(rate, divisor));
}

Flow::Flow(Editor& editor, const TimeAxes& time, int64_t unit, bool may_use_where)
    : unit(unit),
      whole(editor),
      f(whole, "stream"),
      lengths(f),
      states(f, lengths, dynamic_input_dims(whole), may_use_where) {
  for (const ValueInfoProto& input : editor.graph().input()) {
    const std::string& name = input.name();
    const Fact declared = whole.fact(name);
    const auto axis = time.by_input.find(name);
    if (axis == time.by_input.end()) continue;
    sequences[name] = {.chunk = name, .axis = axis->second, .rate = unit};
    whole.assume(name, with_size(declared, axis->second, lengths.units() * unit));
    f.scope().assume(name, with_size(declared, axis->second, lengths.chunk_units() * unit));
  }

  const auto& [first_input, axis] = *time.by_input.begin();
  const Value steps = f.size(f.value(first_input), axis);
  lengths.define(lengths.chunk_units() * unit, steps);
  lengths.define(lengths.chunk_units(), steps / f.ints({unit}));
  const States::Carried counter = states.carry("", "position", {Type::int64, Sizes{1}});
  position = counter.before;
  lengths.define(lengths.units(), position + lengths.measured(lengths.chunk_units()));
  states.keep(counter, lengths.measured(lengths.units()));
  for (const ValueInfoProto& input : editor.graph().input()) lengths.learn_sizes_of(input.name());
}

const Sequence* Flow::sequence(const std::string& name) const {
  const auto found = sequences.find(name);
  return found != sequences.end() ? &found->second : nullptr;
}

const SoFar* Flow::so_far(const std::string& name) const {
  const auto found = so_far_values.find(name);
  return found != so_far_values.end() ? &found->second : nullptr;
}

Fact Flow::fact(const std::string& name) {
  const Sequence* own = sequence(name);
  return own != nullptr ? with_size(whole.fact(name), own->axis, lengths.whole_size(*own)) : whole.fact(name);
}

void Flow::define(const std::string& name, const Sequence& sequence) {
  if (std::max({sequence.rate, std::abs(sequence.lead), std::abs(sequence.extra)}) > kMaxSteps) {
    fail("it spans more than {} steps", kMaxSteps);
  }
  const Size size = sequence.size_for(lengths.chunk_steps(sequence));
  const Fact chunk{f.scope().fact(sequence.chunk).type, lengths.shape_with(sequence, size)};
  f.scope().remember(sequence.chunk, chunk);
  lengths.learn_sizes_of(sequence.chunk);
  whole.remember(name, with_size(f.scope().fact(sequence.chunk), sequence.axis, lengths.whole_size(sequence)));
  sequences[name] = sequence;
  // An output may yet have to be delayed.
  if (f.is_new(f.value(sequence.chunk)) && !whole.is_output(name)) f.bind(f.value(sequence.chunk), name);
}

std::string Flow::look_ahead(const Sequence& sequence, int64_t steps) const {
  std::vector<std::string> causes{sequence.shortened_by, sequence.extended_by};
  if (causes[0] == causes[1]) causes.pop_back();
  std::erase(causes, "");
  return fmt::format("it reads {} past the end of the chunk{}{}",
                     counted(ceil_div(steps * unit, sequence.rate), "step"), causes.empty() ? "" : ", because of ",
                     fmt::join(causes, " and "));
}

}  // namespace scanify::stream
