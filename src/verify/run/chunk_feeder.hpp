#pragma once

#include "scanify/options.hpp"
#include "scanify/report.hpp"
#include "src/runtime/feeds.hpp"
#include "src/runtime/session.hpp"
#include "src/verify/conversion_details.hpp"
#include "src/verify/inputs/trials.hpp"

namespace scanify {

/// Runs a streamed model on a whole sequence, so that it can be compared like any other.
class ChunkFeeder {
 public:
  ChunkFeeder(const Chunking& chunking, std::vector<StateReport> states, const Model& streamed);

  /// The options without the sizes of a chunk, and without the names that only the streamed model has.
  CompareOptions for_the_whole_sequence(CompareOptions options, const Model& original) const;
  /// The profile with its time axes dynamic, for the whole sequence.
  ModelProfile for_any_length(ModelProfile streamed) const;
  /// Has the made-up sequences outlast the histories. They end inside a chunk, unless the stream is causal.
  void choose_lengths(Feeder& feeder) const;

  /// Hands over the inputs of each call for a whole sequence. Only the first call has states. `share` is the part of
  /// the calls that is then done, and is 1 for the last.
  void for_each_chunk(const NamedTensors& whole, const std::function<void(NamedTensors, double share)>& visit) const;
  /// The states that each call hands to the next.
  Carried carried() const;
  /// Feeds the chunks in turn, and joins what they give. Takes out of the run what cannot be compared.
  void run(Session& streamed, Run& run) const;
  bool gives(const std::string& value) const { return stream_.outputs.contains(value); }
  /// Tells it that the model has one more output, which is a copy of this value.
  void add_copy(const std::string& output, const std::string& value);
  /// For a causal stream it drops the steps of a last chunk that is not full, or adds zeros if that is the only one.
  NamedTensors in_whole_chunks(const NamedTensors& feeds) const;
  /// Whether the sequence ends inside a chunk of a causal stream, which then gets zeros.
  bool fills_last_chunk(const Run& run) const;
  /// What a reader should know of that run.
  std::vector<std::string> notes(const Run& run, const Model& original) const;
  /// The inputs of one call from the start, and as much of the original's outputs as it should give.
  Run first_call(const Run& run) const;

 private:
  bool is_causal() const { return !stream_.length; }
  int64_t shortest_chunk() const { return chunk_length_.value_or(stream_.multiple); }
  /// The steps of the joined chunks that the original has, for inputs of this length.
  Tensor without_delay(const std::string& output, const Tensor& joined, int64_t axis, int64_t length) const;
  std::optional<int64_t> joining_axis(const std::string& output, const Run& run) const;
  int64_t length_of(const NamedTensors& feeds) const;
  /// Gives the lengths of the chunks. The last one may reach past the end.
  Ints lengths_for(int64_t length) const;
  NamedTensors chunk_of(NamedTensors feeds, int64_t start, int64_t length) const;
  NamedTensors first_states(const NamedTensors& feeds) const;

  StreamReport stream_;
  std::vector<StateReport> states_;
  std::map<std::string, ValueInfoProto> inputs_;
  std::optional<int64_t> chunk_length_;
  int64_t reach_;
};

}  // namespace scanify
