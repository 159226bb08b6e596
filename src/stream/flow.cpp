#include "src/stream/flow.hpp"

#include <algorithm>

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

/// It is nothing unless the chunks have a fixed length.
std::optional<int64_t> units_in_a_chunk(const Request& request, int64_t unit) {
  if (!request.chunk_length) return std::nullopt;
  return std::max<int64_t>(std::min(*request.chunk_length, kMaxSteps) / unit, 1);
}

}  // namespace

Flow::Flow(Editor& editor, const Request& request, int64_t unit, const std::string& present)
    : request(request),
      present(present),
      least_units(units_in_a_chunk(request, unit).value_or(1)),
      whole(editor),
      own_states(request.own_states, whole),
      f(whole, "stream"),
      lengths(f, unit, present.empty() ? std::nullopt : std::optional(request.time.admitted)),
      states(f, lengths, own_states, dynamic_input_dims(whole)),
      rings(f, lengths, states, request.means.may_use_rings ? units_in_a_chunk(request, unit) : std::nullopt),
      masks(f, lengths, states) {
  take_inputs(editor);

  const auto& [first_input, axis] = *request.time.by_input.begin();
  const Value steps = f.size(f.value(first_input), axis);
  lengths.define(lengths.chunk_units() * unit, steps);
  lengths.define(lengths.chunk_units(), steps / f.ints({unit}));
  const States::Carried counter = states.carry("", "position", {Type::int64, Sizes{1}});
  position = counter.before;
  const Value units_so_far = position + lengths.measured(lengths.chunk_units());
  states.keep(counter, units_so_far);
  if (present.empty()) {
    lengths.define_counter(units_so_far);
  } else {
    take_present(steps);
  }
  for (const ValueInfoProto& input : editor.graph().input()) lengths.learn_sizes_of(input.name());
}

void Flow::take_inputs(Editor& editor) {
  for (const auto& [name, axis] : request.time.by_input) {
    const Fact chunk = with_size(whole.fact(name), axis, lengths.chunk_units() * lengths.unit());
    whole.assume(name, with_size(chunk, axis, lengths.input_length()));
    f.scope().assume(name, chunk);
    Sequence& sequence = sequences[name];
    sequence = {.chunk = name, .axis = axis, .rate = lengths.unit(), .length = lengths.input_length()};
    if (lengths.ends_with_a_chunk() || !is_computable(chunk.type)) continue;
    sequence.chunk = cleared_inputs[name] = editor.names().fresh(name + "_cleared");
    f.scope().assume(sequence.chunk, chunk);
  }
}

void Flow::take_present(const Value& chunk_steps) {
  const Fact fact{Type::float32, Sizes{lengths.chunk_units() * lengths.unit()}};
  f.scope().assume(present, fact);
  Value checked = f.value(present);
  if (!request.chunk_length) {
    // A list of another length might be broadcast. The Concat fails on it.
    NodeFactory check = f.section("present_must_fit_the_chunk");
    const Value ones = check.op("Expand", {f.number(Type::float32, 1), chunk_steps});
    const Value both = check.concat({f.unsqueeze(checked, {0}), f.unsqueeze(ones, {0})}, 0);
    checked = f.reduce("ReduceMin", both, {0}, /*keeps_axes=*/false);
    f.scope().remember(checked.name, fact);
  }
  masks.set_present(checked);

  const States::Carried length = states.carry("", "length", {Type::int64, Sizes{1}});
  const Value steps_so_far = length.before + f.reduce("ReduceSum", f.cast(checked, Type::int64), {0});
  states.keep(length, steps_so_far);
  lengths.define_counter(steps_so_far);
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
  return own != nullptr ? with_size(whole.fact(name), own->axis, own->whole_size()) : whole.fact(name);
}

void Flow::define(const std::string& name, const Sequence& sequence) {
  if (std::max({sequence.rate, std::abs(sequence.lead), std::abs(lengths.extra_steps(sequence))}) > kMaxSteps) {
    fail("it spans more than {} steps", kMaxSteps);
  }
  const Size size = sequence.size_for(lengths.chunk_steps(sequence));
  const Fact chunk{f.scope().fact(sequence.chunk).type, lengths.shape_with(sequence, size)};
  f.scope().remember(sequence.chunk, chunk);
  lengths.learn_sizes_of(sequence.chunk);
  whole.remember(name, with_size(f.scope().fact(sequence.chunk), sequence.axis, sequence.whole_size()));
  sequences[name] = sequence;
  // An output may yet have to be delayed.
  if (f.is_new(f.value(sequence.chunk)) && !whole.is_output(name)) f.bind(f.value(sequence.chunk), name);
}

int64_t Flow::flush_for(const Sequence& sequence) const {
  int64_t most = 0;
  for (const auto& [input_length, length] : lengths.admitted_values(sequence.length)) {
    // The chunks are whole units, so one step of the last unit is enough to ask for.
    const int64_t units = ceil_div(length - sequence.lead, sequence.rate);
    most = std::max(most, ((units - 1) * lengths.unit()) + 1 - input_length);
  }
  return most;
}

int64_t Flow::least_value_of(const Size& size) const {
  const Ints table = lengths.table_of(size);
  return lengths.ends_with_a_chunk() ? table[0] + ((table[1] - table[0]) * least_units) : table[1];
}

}  // namespace scanify::stream
