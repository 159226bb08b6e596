#include "onnx_rewrite/spellings/spelling.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/operators.hpp"

namespace onnx_rewrite {
namespace {

constexpr int kNearby = 3;

bool passes_elements_on(const NodeProto& node) {
  return only_moves_elements(node) || traits_of(node).elements == Elements::joined;
}

bool reaches_a_threshold(const std::string& name, Graph& graph, int distance) {
  return std::ranges::any_of(graph.consumers(name), [&](const NodeProto* reader) {
    if (is_any_op(*reader, {"Ceil", "Floor", "Mod", "Round", "Sign"})) return true;
    if (!passes_elements_on(*reader) && traits_of(*reader).elements != Elements::pointwise) return false;
    return std::ranges::any_of(reader->output(), [&](const std::string& output) {
      return !is_floating(graph.fact(output).type) ||
             (distance > 1 && reaches_a_threshold(output, graph, distance - 1));
    });
  });
}

bool is_magnified_near_zero(const std::string& name, Graph& graph, int distance) {
  return std::ranges::any_of(graph.consumers(name), [&](const NodeProto* reader) {
    const bool divides = is_op(*reader, "Div") && input_of(*reader, 1) == name;
    if (divides || is_any_op(*reader, {"Log", "Reciprocal", "Sign", "Sqrt"})) return true;
    return passes_elements_on(*reader) && distance > 1 &&
           std::ranges::any_of(reader->output(), [&](const std::string& output) {
             return is_magnified_near_zero(output, graph, distance - 1);
           });
  });
}

}  // namespace

bool Operation::tolerates_rounding() const {
  return is_floating() && !reaches_a_threshold(output_of(origin.node, 0), origin.graph, kNearby);
}

bool Operation::tolerates_absolute_error() const {
  return !is_magnified_near_zero(output_of(origin.node, 0), origin.graph, kNearby);
}

}  // namespace onnx_rewrite
