#include "onnx_rewrite/spellings/spelling.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/operators.hpp"

namespace onnx_rewrite {
namespace {

bool reaches_a_threshold(const std::string& name, Graph& graph, int distance) {
  return std::ranges::any_of(graph.consumers(name), [&](const NodeProto* reader) {
    const Type result = graph.fact(output_of(*reader, 0)).type;
    const bool follows_elements = only_moves_elements(*reader) || traits_of(*reader).elements == Elements::pointwise;
    if (is_any_op(*reader, {"Ceil", "Floor", "Mod", "Round", "Sign"}) || (follows_elements && !is_floating(result))) {
      return true;
    }
    return follows_elements && distance > 1 && reaches_a_threshold(output_of(*reader, 0), graph, distance - 1);
  });
}

}  // namespace

bool Operation::may_round_otherwise() const {
  constexpr int kDistance = 3;
  return is_floating() && !reaches_a_threshold(output_of(origin.node, 0), origin.graph, kDistance);
}

}  // namespace onnx_rewrite
