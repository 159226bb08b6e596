#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/stream/masks.hpp"
#include "src/stream/own_states.hpp"
#include "src/stream/rings.hpp"
#include "src/stream/stream.hpp"

namespace scanify::stream {

/// How time flows through the main graph, as far as it has been followed, and the nodes that compute a chunk. Those
/// are built aside, so the graph still computes the whole.
struct Flow {
  /// `unit` is in steps of the inputs. `present` names the input that marks where the sequence ends. If it is empty the
  /// stream is causal, and its sequence ends with a chunk.
  Flow(Editor& editor, const Request& request, int64_t unit, const std::string& present);

  /// It is null if the value is not a sequence.
  const Sequence* sequence(const std::string& name) const;
  const SoFar* so_far(const std::string& name) const;
  bool is_steady(const std::string& name) const { return sequence(name) == nullptr && so_far(name) == nullptr; }
  /// Gives what holds for the whole value. For a sequence it has the length as an expression, even one such as `K - 2`.
  Fact fact(const std::string& name);

  /// Makes the sequence the value of this name.
  void define(const std::string& name, const Sequence& sequence);

  /// The steps of padding, after the end of the inputs, that bring out the last step of the sequence.
  int64_t flush_for(const Sequence& sequence) const;

  /// The value, for the shortest inputs, of a size that grows with their length.
  int64_t least_value_of(const Size& size) const;

  const Request& request;
  const std::string& present;
  int64_t least_units;  // A chunk has at least this many.
  Graph whole;          // The model as it computes the whole sequence.
  OwnStates own_states;
  NodeFactory f;
  Lengths lengths;
  States states;
  Rings rings;
  Masks masks;
  Value position;  // The units before this chunk, as a list of one.

  /// If the stream looks ahead, this names each input's chunk with the padding cleared. No node defines those yet.
  std::map<std::string, std::string> cleared_inputs;

  std::unordered_map<std::string, Sequence> sequences;
  std::unordered_map<std::string, SoFar> so_far_values;
  /// The chunks whose steps outside have been filled. The key is the names of the chunk, the mask and the filler.
  std::map<std::array<std::string, 3>, Value> filled_chunks;

 private:
  void take_inputs(Editor& editor);
  void take_present(const Value& chunk_steps);
};

}  // namespace scanify::stream
