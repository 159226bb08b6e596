#include "src/stream/masks.hpp"

namespace scanify::stream {

Value with_later_axes(const Value& list, int64_t later_axes, NodeFactory& f) {
  Ints shape(later_axes + 1, 1);
  shape[0] = -1;
  return later_axes > 0 || f.fact(list).rank() != 1 ? f.op("Reshape", {list, f.ints(shape)}) : list;
}

Value mask_as(Type type, const Value& mask, NodeFactory& f) {
  if (type == Type::boolean) return f.op("Greater", {mask, f.number(Type::float32, 0)});
  return type == Type::float32 ? mask : f.cast(mask, type);
}

Ends Masks::open_ends(const Sequence& sequence, Ends ends) const {
  return {.start = ends.start && sequence.lead < 0, .end = ends.end && !lengths_.ends_with_a_chunk()};
}

Value Masks::delayed(const Value& list, int64_t rate, int64_t steps) {
  return states_.with_history({.name = "mask"}, {.chunk = list.name, .rate = rate},
                              {.before = steps, .dropped = steps});
}

Value Masks::ones(int64_t rate) {
  Value& list = ones_by_rate_[rate];
  if (list) return list;
  const Sizes shape{lengths_.chunk_units() * rate};
  list = lengths_.expanded(f_.number(Type::float32, 1), shape);
  f_.scope().remember(list.name, {Type::float32, shape});
  return list;
}

/// A step exists if the inputs are long enough for it, so it is present when the last input step that it needs is.
const Masks::Undelayed& Masks::at_the_rate_of(const Sequence& sequence) {
  const Size length = sequence.length - lengths_.extra_steps(sequence);
  Undelayed& lists = by_length_without_extra_steps_[length];
  if (lists.present) return lists;

  const int64_t unit = lengths_.unit();
  const Ints steps_by_input_length = lengths_.table_of(length);
  Ints last_needed;
  for (int64_t step = 0; step < unit; ++step) last_needed.resize(steps_by_input_length[step + 1], step);
  lists.present = present_;
  if (last_needed != first_numbers(unit)) {
    const Value by_unit = f_.op("Reshape", {present_, f_.ints({-1, unit})});
    lists.present = f_.op("Reshape", {f_.gather(by_unit, f_.ints(last_needed), 1), f_.ints({-1})});
  }
  lists.absent = f_.number(Type::float32, 1) - lists.present;
  for (const Value& list : {lists.present, lists.absent}) {
    f_.scope().remember(list.name, {Type::float32, Sizes{lengths_.chunk_steps(sequence)}});
  }
  return lists;
}

Value Masks::computed(const Sequence& sequence, Ends ends) {
  const auto has_started = [&] { return delayed(ones(sequence.rate), sequence.rate, -sequence.lead); };
  if (!ends.end) return has_started();
  const int64_t extra = lengths_.extra_steps(sequence);
  const Undelayed& lists = at_the_rate_of(sequence);
  if (extra == 0) return delayed(lists.present, sequence.rate, -sequence.lead);
  // The two ends are not equally late, so each has a history of its own.
  const Value has_ended = delayed(lists.absent, sequence.rate, extra - sequence.lead);
  return (ends.start ? has_started() : f_.number(Type::float32, 1)) - has_ended;
}

Value Masks::inside(const Sequence& sequence, Ends ends) {
  const Ends open = open_ends(sequence, ends);
  if (!open.start && !open.end) return {};
  Value& list = by_length_lead_and_ends_[sequence.length][{sequence.lead, open.start, open.end}];
  if (!list) list = computed(sequence, open);
  return list;
}

Value Masks::inside_as(Type type, const Sequence& sequence, Ends ends) {
  Value list = inside(sequence, ends);
  if (!list) return list;
  if (sequence.is_folded()) {
    const Sizes shape{sequence.outer, lengths_.chunk_steps(sequence), sequence.inner};
    list = f_.op("Reshape", {lengths_.expanded(f_.unsqueeze(list, {1}), shape), f_.ints({-1})});
  }
  const int64_t later_axes = f_.scope().fact(sequence.chunk).rank() - sequence.axis - 1;
  Value& mask = by_list_type_and_later_axes_[{list.name, type, later_axes}];
  if (!mask) mask = mask_as(type, with_later_axes(list, later_axes, f_), f_);
  return mask;
}

}  // namespace scanify::stream
