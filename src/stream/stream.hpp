// Turns a model of whole sequences into one that takes them chunk by chunk.
#pragma once

#include "onnx_rewrite/declined.hpp"
#include "onnx_rewrite/editor.hpp"
#include "src/import/calls.hpp"
#include "src/state/states.hpp"
#include "src/stream/time_axes.hpp"

namespace scanify::stream {

struct Streamed {
  std::vector<CarriedState> states;
  StreamReport report;
  /// The same for a model that also gives the outputs of its recurrences, as far as their chunks can be joined.
  StreamReport with_layers;
  /// How many steps of the inputs all histories hold together or, if that is more, how many are cut off.
  int64_t reach = 0;
  std::string first_shift;  // The first node that adds or drops steps at an end of the sequence, if there is one.
};

/// What the result may be made of.
struct Means {
  bool may_widen_layers = true;  // A layer may get one more input channel.
  bool may_use_rings = false;    // A long history may be written and read at computed places.
};

struct Request {
  TimeAxes time;
  std::optional<int64_t> chunk_length;  // It is nothing if the chunks may have any length.
  Means means;
  StatePairs own_states;
  /// The model picks many steps one by one. A stream that waited for those would ignore all later ones.
  bool seems_unrolled = false;
  /// Gives the reason to refuse a node that time passes through, if an earlier pass has found one.
  std::function<Obstacle(const NodeProto&)> known_obstacle;
};

/// The model must be simplified, at opset 11 or later, with its time axes dynamic. Fails, naming the node, unless the
/// chunks' results are proved to join to the whole's.
Streamed stream_model(Editor& editor, const Request& request);

}  // namespace scanify::stream
