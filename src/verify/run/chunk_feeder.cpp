#include "src/verify/run/chunk_feeder.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/stream/sequence.hpp"

namespace scanify {
namespace {

/// The chunks' lengths go round these, in multiples. Past the first round, the last is a share of the sequence.
constexpr std::array<int64_t, 6> kUnevenChunks = {1, 3, 1, 1, 2, 7};
/// With a fixed chunk, a made-up sequence outlasts the histories only up to this many calls.
constexpr int64_t kMostCalls = 1 << 15;

const auto& dimensions(const ValueInfoProto& info) { return info.type().tensor_type().shape().dim(); }

/// Steps `start` and on. Past the end come zeros, or copies of the first step, which show whether padding is ignored.
Tensor steps_of(const Tensor& whole, int64_t axis, int64_t start, int64_t length, bool pads_with_zeros) {
  const int64_t there = std::clamp<int64_t>(whole.shape()[axis] - start, 0, length);
  if (there == length) return whole.slice(axis, start, there);
  Shape missing = whole.shape();
  missing[axis] = length - there;
  const Tensor padding = (pads_with_zeros ? scalar(whole.type(), 0) : whole.slice(axis, 0, 1)).broadcast(missing);
  return there > 0 ? concat({whole.slice(axis, start, there), padding}, axis) : padding;
}

}  // namespace

CompareOptions ChunkFeeder::for_the_whole_sequence(CompareOptions options, const Model& original) const {
  const std::map<std::string, int64_t>& axes = stream_.inputs;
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

ChunkFeeder::ChunkFeeder(const Chunking& chunking, std::vector<StateReport> states, const Model& streamed)
    : stream_(chunking.axes), states_(std::move(states)), reach_(chunking.reach) {
  for (const ValueInfoProto& input : streamed.proto.graph().input()) inputs_[input.name()] = input;
  const auto& [name, axis] = *stream_.inputs.begin();
  chunk_length_ = declared_fact(inputs_.at(name)).dim(axis).if_known();
}

ModelProfile ChunkFeeder::for_any_length(ModelProfile streamed) const {
  for (Input& input : streamed.inputs) {
    if (!stream_.inputs.contains(input.name)) continue;
    const int64_t axis = stream_.inputs.at(input.name);
    if (std::optional<Sizes>& shape = input.fact.shape) shape->at(axis) = kUnknown;
  }
  return streamed;
}

void ChunkFeeder::choose_lengths(Feeder& feeder) const {
  const int64_t chunk = shortest_chunk();
  const int64_t chunks = (reach_ + chunk - 1) / chunk;
  const int64_t more = chunk_length_ ? std::min(chunks, kMostCalls) : chunks;
  feeder.choose_length(stream_.inputs, [chunk, more, stream = stream_](int64_t time) {
    const int64_t whole_chunks = (time + more) * chunk;
    if (!stream.length) return whole_chunks;
    const int64_t length = whole_chunks + 1 + (time * time % std::max<int64_t>(chunk - 1, 1));
    return length - (length % stream.length_multiple) + stream.length_remainder;
  });
}

void ChunkFeeder::add_copy(const std::string& output, const std::string& value) {
  stream_.outputs[output] = stream_.outputs.at(value);
  if (!stream_.outputs[output] || !stream_.length) return;
  stream_.delay[output] = stream_.delay.at(value);
  (*stream_.length)[output] = stream_.length->at(value);
}

int64_t ChunkFeeder::length_of(const NamedTensors& feeds) const {
  const auto size = [&](const auto& input) { return feeds.at(input.first).shape().at(input.second); };
  const int64_t length = size(*stream_.inputs.begin());
  if (length == 0 || std::ranges::any_of(stream_.inputs, [&](const auto& input) { return size(input) != length; })) {
    fail("the inputs that are cut into chunks must have one length, of at least 1");
  }
  if (length % stream_.length_multiple != stream_.length_remainder) {
    fail("the stream takes no sequence of {}: divided by {}, the length must leave {}", counted(length, "step"),
         stream_.length_multiple, stream_.length_remainder);
  }
  return length;
}

Ints ChunkFeeder::lengths_for(int64_t length) const {
  const int64_t shortest = shortest_chunk();
  const int64_t all = (length + stream_.flush + shortest - 1) / shortest;
  Ints lengths;
  for (int64_t left = all; left > 0;) {
    const size_t turn = lengths.size() % kUnevenChunks.size();
    const int64_t least = turn + 1 == kUnevenChunks.size() ? all / 16 : 0;
    const int64_t count = chunk_length_ ? 1 : std::min(left, std::max(kUnevenChunks[turn], least));
    lengths.push_back(count * shortest);
    left -= count;
  }
  return lengths;
}

NamedTensors ChunkFeeder::chunk_of(NamedTensors feeds, int64_t start, int64_t length) const {
  if (stream_.present) {
    const Tensor ones = scalar(Type::float32, 1).broadcast({length_of(feeds)});
    feeds.insert_or_assign(*stream_.present, steps_of(ones, 0, start, length, /*pads_with_zeros=*/true));
  }
  for (const auto& [name, axis] : stream_.inputs) {
    feeds.at(name) = steps_of(feeds.at(name), axis, start, length, is_causal());
  }
  return feeds;
}

NamedTensors ChunkFeeder::first_states(const NamedTensors& feeds) const {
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
    if (state.has_default || feeds.contains(state.input)) continue;
    const Fact fact = declared_fact(inputs_.at(state.input), sizes);
    Shape shape;
    for (const Size& size : fact.shape.value_or(Sizes())) shape.push_back(size.if_known().value_or(1));
    states.emplace(state.input, scalar(fact.type, 0).broadcast(shape));
  }
  return states;
}

/// `run` has the whole output in `wanted`, and that of a chunk in `got`.
std::optional<int64_t> ChunkFeeder::joining_axis(const std::string& output, const Run& run) const {
  if (const auto listed = stream_.outputs.find(output); listed != stream_.outputs.end()) return listed->second;
  const auto whole = run.wanted.find(output);
  if (whole == run.wanted.end() || whole->second.size() != 1 || run.got.at(output).size() != 1) return std::nullopt;
  const Shape& shape = whole->second[0].shape();
  const auto longer = std::ranges::mismatch(shape, run.got.at(output)[0].shape()).in1;
  return longer != shape.end() ? std::optional(longer - shape.begin()) : std::nullopt;
}

Tensor ChunkFeeder::without_delay(const std::string& output, const Tensor& joined, int64_t axis, int64_t length) const {
  if (!stream_.length) return joined;
  for (const auto& [times, plus, over] : stream_.length->at(output)) {
    length = stream::floor_div((length * times) + plus, over);
  }
  const int64_t delay = std::min(stream_.delay.at(output), joined.shape()[axis]);
  return joined.slice(axis, delay, std::clamp<int64_t>(length, 0, joined.shape()[axis] - delay));
}

void ChunkFeeder::for_each_chunk(const NamedTensors& whole,
                                 const std::function<void(NamedTensors, double share)>& visit) const {
  const Ints lengths = lengths_for(length_of(whole));
  const int64_t all = std::reduce(lengths.begin(), lengths.end());
  int64_t fed = 0;
  for (const int64_t chunk : lengths) {
    NamedTensors feeds = chunk_of(whole, fed, chunk);
    if (fed == 0) feeds.merge(first_states(whole));
    std::erase_if(feeds, [&](const auto& feed) {
      return fed > 0 && std::ranges::count(states_, feed.first, &StateReport::input) > 0;
    });
    fed += chunk;
    visit(std::move(feeds), static_cast<double>(fed) / static_cast<double>(all));
  }
}

Carried ChunkFeeder::carried() const {
  Carried carried;
  for (const StateReport& state : states_) carried[state.output] = state.input;
  return carried;
}

void ChunkFeeder::run(Session& streamed, Run& run) const {
  const int64_t length = length_of(run.feeds);
  const Carried states = carried();
  NamedLists parts;
  int64_t fed = 0;
  for_each_chunk(run.feeds, [&](const NamedTensors& feeds, double share) {
    const auto& [input, time_axis] = *stream_.inputs.begin();
    fed += feeds.at(input).shape().at(time_axis);
    run.got = streamed.run(feeds, share < 1 ? states : Carried());
    for (const auto& [name, list] : run.got) {
      if (joining_axis(name, run)) parts[name].push_back(list.at(0));
    }
  });
  const bool is_filled = fills_last_chunk(run);
  if (is_filled) std::erase_if(run.wanted, [&](const auto& output) { return !parts.contains(output.first); });
  for (const auto& [name, chunks] : parts) {
    const int64_t axis = joining_axis(name, run).value_or(0);
    Tensor joined = without_delay(name, concat(chunks, axis), axis, length);
    if (is_filled && run.wanted.contains(name)) {
      // The steps of the last, incomplete stride read the zeros that filled the chunk. They count as equal.
      const Tensor& whole = run.wanted.at(name).at(0);
      const int64_t complete = joined.shape()[axis] / (fed / stream_.multiple) * (length / stream_.multiple);
      const int64_t rest = std::max<int64_t>(whole.shape().at(axis) - complete, 0);
      joined = concat({joined.slice(axis, 0, complete), whole.slice(axis, whole.shape()[axis] - rest, rest)}, axis);
    }
    run.got[name] = {joined};
  }
  if (is_filled && (length < stream_.multiple || parts.empty())) {
    fail("its {} do not end with a chunk, so nothing can be compared; use a chunk that divides them",
         counted(length, "step"));
  }
}

NamedTensors ChunkFeeder::in_whole_chunks(const NamedTensors& feeds) const {
  const int64_t chunk = shortest_chunk();
  return !is_causal() ? feeds : chunk_of(feeds, 0, std::max<int64_t>(length_of(feeds) / chunk, 1) * chunk);
}

bool ChunkFeeder::fills_last_chunk(const Run& run) const {
  return is_causal() && length_of(run.feeds) % shortest_chunk() != 0;
}

std::vector<std::string> ChunkFeeder::notes(const Run& run, const Model& original) const {
  const int64_t length = length_of(run.feeds);
  const Ints lengths = lengths_for(length);
  const int64_t padding = is_causal() ? 0 : std::reduce(lengths.begin(), lengths.end()) - length;
  std::vector<std::string> notes{
      fmt::format("{} of {}{} was fed in {}", run.sample ? "as the first sample, a sequence" : "a sequence",
                  counted(length, "step"), padding > 0 ? fmt::format(", with {} of padding,", padding) : "",
                  counted(lengths.size(), "chunk"))};
  const auto is_traced = [&](const ValueInfoProto& input) {
    return stream_.inputs.contains(input.name()) && is_known(declared_fact(input).dim(stream_.inputs.at(input.name())));
  };
  if (std::ranges::any_of(original.proto.graph().input(), is_traced)) {
    notes.emplace_back("the original takes only that length, so no other was compared");
  }
  if (length <= reach_) {
    notes.push_back(
        fmt::format("that is no longer than the {} that the model looks back or cuts off", counted(reach_, "step")));
  }
  if (!run.sample && fills_last_chunk(run)) {
    notes.emplace_back("its last chunk was filled with zeros, and what depends on them was not compared");
  }
  return notes;
}

Run ChunkFeeder::first_call(const Run& run) const {
  const int64_t length = length_of(run.feeds);
  const int64_t chunk = chunk_length_.value_or(std::max(length - (length % stream_.multiple), stream_.multiple));
  Run call{.feeds = first_states(run.feeds)};
  call.feeds.merge(chunk_of(run.feeds, 0, chunk));
  for (const auto& [name, axis] : stream_.outputs) {
    const auto whole = run.wanted.find(name);
    if (whole == run.wanted.end() || !is_causal()) continue;
    if (chunk == length) {
      call.wanted.insert(*whole);
    } else if (axis && chunk < length && length % stream_.multiple == 0) {
      const Tensor& steps = whole->second.at(0);
      call.wanted[name] = {steps.slice(*axis, 0, steps.shape().at(*axis) * chunk / length)};
    }
  }
  return call;
}

}  // namespace scanify
