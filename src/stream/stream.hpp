// Turns a model of whole sequences into one that takes them piece by piece.
#pragma once

#include "onnx_rewrite/editor.hpp"
#include "src/scan/state/expose.hpp"
#include "src/stream/time_axes.hpp"

namespace scanify::stream {

struct Streamed {
  struct State {
    std::string owner;  // The label of the node that needs it. Empty for a state of the whole model.
    ExposedState declared;
  };

  std::vector<State> states;
  std::map<std::string, std::optional<int64_t>> output_axes;  // Nothing for an output with no time axis.
  int64_t multiple = 1;                                       // Of which a piece's length must be one.
  int64_t reach = 0;        // In steps of the inputs: what all histories hold together or, if more, what is cut off.
  std::string first_shift;  // The first node that adds or drops steps at an end of the sequence, if there is one.
  std::vector<std::pair<std::string, std::string>> warnings;  // Each with the label of its node.
};

struct Request {
  TimeAxes time;
  std::optional<int64_t> piece_length;              // If it is fixed.
  std::map<std::string, std::string> loop_reasons;  // By label: why a Loop is no Scan.
  bool may_use_where = true;                        // Otherwise it is avoided where that is exact.
  bool keeps_factors = false;                       // Otherwise one that may follow from a frozen length is refused.
};

/// The model must be simplified, at opset 11 or later, with its time axes free. Fails, naming the node, unless the
/// pieces' results are proved to join to the whole's.
Streamed stream_model(Editor& editor, const Request& request);

}  // namespace scanify::stream
