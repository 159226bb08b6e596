#include "src/emit/native/bidirectional.hpp"

#include "onnx_rewrite/factory/take.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify::native {
namespace {

/// Equal for two values that hold the same.
struct Source {
  Part origin;
  Ints repeats;  // The sizes of the axes that the origin lacks.

  auto operator<=>(const Source&) const = default;
};

/// What must be equal in two directions.
struct Common {
  std::string op_type;
  std::optional<int64_t> hidden_size;
  std::optional<float> clip;
  bool input_forget = false;
  bool linear_before_reset = false;
  std::vector<Source> x;
  Source mask;

  auto operator<=>(const Common&) const = default;
};

Source source_of(const std::string& name, Scope& scope) {
  const std::optional<Part> whole = whole_of(name, scope);
  if (!whole) return {{name}};
  Source source{origin_of(*whole, scope)};
  for (int axis = 0; axis < std::ssize(whole->axes); ++axis) {
    if (source.origin.runs_in(axis)) continue;
    const Size size = scope.fact(name).dim(axis);
    if (!is_known(size)) return {*whole};
    source.repeats.push_back(size.number());
  }
  return source;
}

/// X is a Concat if the Scan had several inputs.
std::vector<Source> sources_of(const std::string& x, Scope& scope) {
  const Source whole = source_of(x, scope);
  const NodeProto* node = scope.producer(whole.origin.name);
  const bool is_concat = node != nullptr && is_op(*node, "Concat") && int_attribute(*node, "axis", 0) == 2;
  if (!is_concat || whole.origin != whole_of(whole.origin.name, scope) ||
      scope.fact(whole.origin.name).shape != scope.fact(x).shape) {
    return {whole};
  }
  std::vector<Source> sources;
  for (const std::string& operand : node->input()) sources.push_back(source_of(operand, scope));
  return sources;
}

/// `operands_of` counts the true steps of the mask.
std::string mask_behind(std::string lengths, Scope& scope) {
  for (const char* op_type : {"Expand", "ReduceSum", "Cast"}) {
    const NodeProto* node = scope.producer(lengths);
    if (node != nullptr && is_op(*node, op_type)) lengths = input_of(*node, 0);
  }
  return lengths;
}

/// An absent operand is zeros.
Value of_both_directions(const std::string& forward, const std::string& backward, NodeFactory& f) {
  if (forward.empty() && backward.empty()) return {};
  const auto given_or_zeros = [&](const std::string& name, const std::string& other) {
    if (!name.empty()) return folded_as_stored(name, f);
    const Fact fact = f.scope().fact(other);
    const Value zero = f.number(fact.type, 0);
    const std::optional<Shape> shape = fact.fixed_shape();
    return shape ? f.op("Expand", {zero, f.ints(*shape)}) : for_onnxruntime::broadcast_like(zero, f.value(other), f);
  };
  return f.concat({given_or_zeros(forward, backward), given_or_zeros(backward, forward)}, 0);
}

std::optional<Patch> as_one_node(const NodeProto& forward, const NodeProto& backward, Graph& graph,
                                 const WhyNot& why_not) {
  NodeFactory f(graph, forward.name().substr(0, forward.name().rfind('/')));
  Layer layer = read_layer(forward, graph, false);
  layer.direction = "bidirectional";
  layer.activations.push_back(read_layer(backward, graph, false).activations[0]);
  Values operands;
  for (const std::string role : {"X", "W", "R", "B", "sequence_lens", "initial_h", "initial_c", "P"}) {
    const auto at = static_cast<int>(operands.size());
    const std::string& own = input_of(forward, at);
    const bool is_shared = role == "X" || role == "sequence_lens";
    operands.push_back(is_shared ? f.value(own) : f.named(role, of_both_directions(own, input_of(backward, at), f)));
  }
  const NodeProto node = layer_node(layer, operands, f);
  std::set<int> read;
  for (int at = 0; at < node.output_size(); ++at) {
    if (graph.is_read(output_of(forward, at)) || graph.is_read(output_of(backward, at))) read.insert(at);
  }
  if (obstacle_to(node, read, why_not, f)) return std::nullopt;
  f.add(node);
  for (const int at : read) {
    // No Split: on Y, OpenVINO 2026.2 does that in place, and corrupts its memory.
    const auto half = [&](int64_t which) {
      return f.gather(f.value(node.output(at)), f.ints({which}), at == 0 ? 1 : 0);
    };
    f.bind(half(0), output_of(forward, at));
    f.bind(half(1), output_of(backward, at));
  }
  return f.take_patch();
}

}  // namespace

std::vector<Joined> join_directions(const Siblings& layers, Graph& graph, const WhyNot& why_not) {
  std::map<Common, std::array<Siblings, 2>> forward_and_backward;
  for (const NodeProto* node : layers) {
    const Layer layer = read_layer(*node, graph, false);
    const Common common{node->op_type(),
                        layer.hidden_size.if_known(),
                        layer.clip,
                        layer.input_forget,
                        layer.linear_before_reset,
                        sources_of(layer.x, graph),
                        source_of(mask_behind(layer.lengths, graph), graph)};
    forward_and_backward[common][layer.is_backward(0) ? 1 : 0].push_back(node);
  }
  std::vector<Joined> joined;
  for (const auto& [common, nodes] : forward_and_backward) {
    for (size_t at = 0; at < std::min(nodes[0].size(), nodes[1].size()); ++at) {
      if (std::optional<Patch> patch = as_one_node(*nodes[0][at], *nodes[1][at], graph, why_not)) {
        joined.push_back({{nodes[0][at], nodes[1][at]}, std::move(*patch)});
      }
    }
  }
  return joined;
}

}  // namespace scanify::native
