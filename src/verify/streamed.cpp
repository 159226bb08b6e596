#include "src/verify/streamed.hpp"

#include <algorithm>
#include <array>

#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// The pieces' lengths go round these, in multiples. Past the first round, the last is a share of the sequence.
constexpr std::array<int64_t, 6> kUnevenPieces = {1, 3, 1, 1, 2, 7};
/// With a fixed piece, a made-up sequence outlasts the histories only up to this many calls.
constexpr int64_t kMostCalls = 1 << 15;

const auto& dimensions(const ValueInfoProto& info) { return info.type().tensor_type().shape().dim(); }

/// Steps `start` and on, with zeros past the end.
Tensor steps_of(const Tensor& whole, int64_t axis, int64_t start, int64_t length) {
  const int64_t there = std::min(length, whole.shape()[axis] - start);
  Shape missing = whole.shape();
  missing[axis] = length - there;
  const Tensor steps = whole.slice(axis, start, there);
  return there == length ? steps : concat({steps, scalar(whole.type(), 0).broadcast(missing)}, axis);
}

}  // namespace

CompareOptions for_the_whole_sequence(CompareOptions options, const Report& conversion, const Model& original) {
  if (!conversion.stream) return options;
  const std::map<std::string, int64_t>& axes = conversion.stream->inputs;
  NameSet other_dims;
  for (const ValueInfoProto& input : original.proto.graph().input()) {
    const auto time = axes.find(input.name());
    for (int axis = 0; axis < dimensions(input).size(); ++axis) {
      if (time == axes.end() || time->second != axis) other_dims.insert(dimensions(input)[axis].dim_param());
    }
  }
  std::erase_if(options.dims, [&](const auto& dim) { return !other_dims.contains(dim.first); });
  std::erase_if(options.shapes, [&](const auto& shape) { return axes.contains(shape.first); });
  return options;
}

PieceFeeder::PieceFeeder(const Report& report, const Model& streamed, int64_t reach)
    : stream_(report.stream.value_or(StreamReport())), states_(report.states), reach_(reach) {
  for (const ValueInfoProto& input : streamed.proto.graph().input()) inputs_[input.name()] = input;
  const auto& [name, axis] = *stream_.inputs.begin();
  piece_length_ = declared_fact(inputs_.at(name)).dim(axis).if_known();
}

ModelProfile PieceFeeder::for_any_length(ModelProfile streamed) const {
  for (Input& input : streamed.inputs) {
    if (!stream_.inputs.contains(input.name)) continue;
    const int64_t axis = stream_.inputs.at(input.name);
    if (std::optional<Sizes>& shape = input.fact.shape) shape->at(axis) = kUnknown;
  }
  return streamed;
}

void PieceFeeder::choose_lengths(Feeder& feeder) const {
  const int64_t piece = piece_length_.value_or(stream_.multiple);
  const int64_t pieces = (reach_ + piece - 1) / piece;
  feeder.count_time_in_pieces(stream_.inputs, piece, piece_length_ ? std::min(pieces, kMostCalls) : pieces);
}

int64_t PieceFeeder::length_of(const NamedTensors& feeds) const {
  const auto size = [&](const auto& input) { return feeds.at(input.first).shape().at(input.second); };
  const int64_t length = size(*stream_.inputs.begin());
  if (length == 0 || std::ranges::any_of(stream_.inputs, [&](const auto& input) { return size(input) != length; })) {
    fail("the inputs that are cut into pieces must have one length, of at least 1");
  }
  return length;
}

Ints PieceFeeder::lengths_for(int64_t length) const {
  const int64_t shortest = piece_length_.value_or(stream_.multiple);
  const int64_t all = (length + shortest - 1) / shortest;
  Ints lengths;
  for (int64_t left = all; left > 0;) {
    const size_t turn = lengths.size() % kUnevenPieces.size();
    const int64_t least = turn + 1 == kUnevenPieces.size() ? all / 16 : 0;
    const int64_t count = piece_length_ ? 1 : std::min(left, std::max(kUnevenPieces[turn], least));
    lengths.push_back(count * shortest);
    left -= count;
  }
  return lengths;
}

NamedTensors PieceFeeder::piece_of(NamedTensors feeds, int64_t start, int64_t length) const {
  for (const auto& [name, axis] : stream_.inputs) feeds.at(name) = steps_of(feeds.at(name), axis, start, length);
  return feeds;
}

NamedTensors PieceFeeder::first_states(const NamedTensors& feeds) const {
  Dims sizes;
  for (const auto& [name, tensor] : feeds) {
    const auto input = inputs_.find(name);
    if (input == inputs_.end() || dimensions(input->second).size() != tensor.rank()) continue;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      sizes[dimensions(input->second)[axis].dim_param()] = tensor.shape()[axis];
    }
  }
  sizes.erase("");
  NamedTensors states;
  for (const StateReport& state : states_) {
    const Fact fact = declared_fact(inputs_.at(state.input), sizes);
    Shape shape;
    for (const Size& size : fact.shape.value_or(Sizes())) shape.push_back(size.if_known().value_or(1));
    states.emplace(state.input, scalar(fact.type, 0).broadcast(shape));
  }
  return states;
}

void PieceFeeder::run(Session& streamed, Run& run) const {
  const int64_t length = length_of(run.feeds);
  NamedTensors states = first_states(run.feeds);
  NamedLists parts;
  int64_t fed = 0;
  for (const int64_t piece : lengths_for(length)) {
    NamedTensors feeds = states;  // These count, even if the user gave others.
    feeds.merge(piece_of(run.feeds, fed, piece));
    run.got = streamed.run(feeds);
    for (const StateReport& state : states_) states.insert_or_assign(state.input, run.got.at(state.output).at(0));
    for (const auto& [name, axis] : stream_.outputs) {
      if (axis && run.got.contains(name)) parts[name].push_back(run.got.at(name).at(0));
    }
    fed += piece;
  }
  for (const auto& [name, axis] : stream_.outputs) {
    if (!axis && fed > length) run.wanted.erase(name);
    if (!axis || !parts.contains(name)) continue;
    Tensor joined = concat(parts.at(name), *axis);
    if (fed > length && run.wanted.contains(name)) {
      // The steps of the last, incomplete stride read the zeros that filled the piece. They count as equal.
      const Tensor& whole = run.wanted.at(name).at(0);
      const int64_t complete = joined.shape()[*axis] / (fed / stream_.multiple) * (length / stream_.multiple);
      const int64_t rest = std::max<int64_t>(whole.shape().at(*axis) - complete, 0);
      joined = concat({joined.slice(*axis, 0, complete), whole.slice(*axis, whole.shape()[*axis] - rest, rest)}, *axis);
    }
    run.got[name] = {joined};
  }
  if (length < stream_.multiple || (fed > length && parts.empty())) {
    fail("its {} do not end with a piece, so nothing can be compared; use a piece that divides them",
         counted(length, "step"));
  }
}

NamedTensors PieceFeeder::in_whole_pieces(const NamedTensors& feeds) const {
  const int64_t piece = piece_length_.value_or(stream_.multiple);
  return piece_of(feeds, 0, std::max<int64_t>(length_of(feeds) / piece, 1) * piece);
}

bool PieceFeeder::fills_last_piece(const Run& run) const {
  return length_of(run.feeds) % piece_length_.value_or(stream_.multiple) != 0;
}

std::vector<std::string> PieceFeeder::notes(const Run& run, const Model& original) const {
  const int64_t length = length_of(run.feeds);
  const Ints lengths = lengths_for(length);
  std::vector<std::string> notes{fmt::format("{} of {} was fed in {}",
                                             run.sample ? "as the first sample, a sequence" : "a sequence",
                                             counted(length, "step"), counted(lengths.size(), "piece"))};
  const auto is_frozen = [&](const ValueInfoProto& input) {
    return stream_.inputs.contains(input.name()) && is_known(declared_fact(input).dim(stream_.inputs.at(input.name())));
  };
  if (std::ranges::any_of(original.proto.graph().input(), is_frozen)) {
    notes.emplace_back("the original takes only that length, so no other was compared");
  }
  if (length <= reach_) {
    notes.push_back(
        fmt::format("that is no longer than the {} that the model looks back or cuts off", counted(reach_, "step")));
  }
  if (!run.sample && fills_last_piece(run)) {
    notes.emplace_back("its last piece was filled with zeros, and what depends on them was not compared");
  }
  return notes;
}

Run PieceFeeder::first_call(const Run& run) const {
  const int64_t length = length_of(run.feeds);
  const int64_t piece = piece_length_.value_or(length - (length % stream_.multiple));
  Run call{.feeds = first_states(run.feeds)};
  call.feeds.merge(piece_of(run.feeds, 0, piece));
  for (const auto& [name, axis] : stream_.outputs) {
    const auto whole = run.wanted.find(name);
    if (whole == run.wanted.end()) continue;
    if (piece == length) {
      call.wanted.insert(*whole);
    } else if (axis && piece < length && length % stream_.multiple == 0) {
      const Tensor& steps = whole->second.at(0);
      call.wanted[name] = {steps.slice(*axis, 0, steps.shape().at(*axis) * piece / length)};
    }
  }
  return call;
}

}  // namespace scanify
