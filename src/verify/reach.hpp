#pragma once

#include <map>

#include "onnx_rewrite/model.hpp"
#include "src/common.hpp"

namespace scanify {

/// The shape of one piece of an input, and the axis that pieces are joined along, if there is one.
struct Piece {
  Shape shape;
  std::optional<int64_t> time_axis;
};

/// A bound on how many pieces back the model's windows and delays look, all together. What looks at its direct
/// neighbours shows in any two pieces, and is not counted. Declines, naming the node, if there is no telling.
OrDeclined<double> reach_in_pieces(const Model& model, const std::map<std::string, Piece>& inputs);

}  // namespace scanify
