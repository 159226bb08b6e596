#include "src/stream/rings.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/node.hpp"

namespace scanify::stream {
namespace {

/// A smaller history is copied in less time than the nodes of a ring take.
constexpr int64_t kLeastRingElements = int64_t{1} << 16;
/// Reading a step from a ring costs about as much as copying this many.
constexpr int64_t kCopiesPerRead = 8;

}  // namespace

std::optional<int64_t> Rings::chunk_steps_if_suited(const Sequence& sequence, const Ints& delays) {
  if (!chunk_units_ || sequence.pending_front.steps > 0 || !is_zeros(sequence.prefix, f_.scope())) return std::nullopt;
  const int64_t steps = *chunk_units_ * sequence.rate;
  const int64_t longest = std::ranges::max(delays);
  Shape shape;
  for (const Size& size : lengths_.shape_with(sequence, longest)) shape.push_back(size.if_known().value_or(1));
  const bool pays =
      element_count(shape) >= kLeastRingElements && steps <= longest / kCopiesPerRead / std::ssize(delays);
  return pays && is_floating(f_.scope().fact(sequence.chunk).type) ? std::optional(steps) : std::nullopt;
}

Value Rings::read(const std::string& owner, const Sequence& sequence, const Ints& delays) {
  Ring& ring = rings_by_chunk_.try_emplace(sequence.chunk, owner, sequence).first->second;
  Value& reader = ring.readers_by_delays[delays];
  const Sizes shape = lengths_.shape_with(sequence, lengths_.chunk_steps(sequence) * std::ssize(delays));
  if (!reader) reader = f_.promise("from_ring", {f_.scope().fact(sequence.chunk).type, shape});
  return reader;
}

/// Time is the first axis of a ring, so that each step is written and read in one piece.
void Rings::build(const Ring& ring, const Value& position) {
  const Sequence& sequence = ring.sequence;
  const int64_t steps = chunk_units_.value_or(1) * sequence.rate;
  int64_t size = 0;
  for (const auto& [delays, reader] : ring.readers_by_delays) size = std::max(size, std::ranges::max(delays) + steps);
  const Value first = position * f_.ints({sequence.rate});
  const auto places_of = [&](const Ints& delays) {
    Ints offsets;
    for (const int64_t delay : delays) {
      for (int64_t step = 0; step < steps; ++step) offsets.push_back(size - delay + step);
    }
    return f_.op("Mod", {first + f_.ints(offsets), f_.ints({size})});
  };

  Sizes shape = lengths_.shape_with(sequence, size);
  std::rotate(shape.begin(), shape.begin() + sequence.axis, shape.begin() + sequence.axis + 1);
  const int64_t rank = std::ssize(shape);
  const States::Carried carried = states_.carry(ring.owner, "ring", {f_.scope().fact(sequence.chunk).type, shape});
  const Value chunk = f_.move_axis(f_.value(sequence.chunk), rank, sequence.axis, 0);
  const Value written = f_.op("ScatterND", {carried.before, f_.unsqueeze(places_of({0}), {1}), chunk});
  states_.keep(carried, written);
  states_.count_history(size - steps, sequence.rate);
  for (const auto& [delays, reader] : ring.readers_by_delays) {
    const Value read = f_.move_axis(f_.gather(written, places_of(delays), 0), rank, 0, sequence.axis);
    f_.add(make_node("Identity", {read.name}, reader.name));
  }
}

void Rings::finish(const Value& position) {
  for (const auto& [chunk, ring] : rings_by_chunk_) build(ring, position);
}

}  // namespace scanify::stream
