#pragma once

#include "scanify/options.hpp"
#include "scanify/report.hpp"
#include "src/runtime/feeds.hpp"
#include "src/runtime/session.hpp"
#include "src/verify/run.hpp"

namespace scanify {

/// If the conversion streams, the options without the sizes of a piece, and without the names that only its result has.
CompareOptions for_the_whole_sequence(CompareOptions options, const Report& conversion, const Model& original);

/// Runs a streamed model on a whole sequence, so that it can be compared like any other.
class PieceFeeder {
 public:
  /// `reach` is how many steps it looks back or cuts off.
  PieceFeeder(const Report& report, const Model& streamed, int64_t reach);

  /// The profile with its time axes free, for the whole sequence.
  ModelProfile for_any_length(ModelProfile streamed) const;
  /// Has the made-up sequences outlast the histories, and end with a piece.
  void choose_lengths(Feeder& feeder) const;

  /// Feeds the pieces in turn, and joins what they give. Takes out of the run what cannot be compared.
  void run(Session& streamed, Run& run) const;
  bool gives(const std::string& output) const { return stream_.outputs.contains(output); }
  /// Without the steps of a last piece that is not full, or with zeros added if it is the only one.
  NamedTensors in_whole_pieces(const NamedTensors& feeds) const;
  /// Whether the sequence ends inside a piece, which then gets zeros.
  bool fills_last_piece(const Run& run) const;
  /// What a reader should know of that run.
  std::vector<std::string> notes(const Run& run, const Model& original) const;
  /// The inputs of one call from the start, and as much of the original's outputs as it should give.
  Run first_call(const Run& run) const;

 private:
  int64_t length_of(const NamedTensors& feeds) const;
  /// Of the pieces. The last one may reach past the end.
  Ints lengths_for(int64_t length) const;
  NamedTensors piece_of(NamedTensors feeds, int64_t start, int64_t length) const;
  NamedTensors first_states(const NamedTensors& feeds) const;

  StreamReport stream_;
  std::vector<StateReport> states_;
  std::map<std::string, ValueInfoProto> inputs_;
  std::optional<int64_t> piece_length_;
  int64_t reach_;
};

}  // namespace scanify
