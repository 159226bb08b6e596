#include "src/target/node_conditions.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "onnx_rewrite/decompositions/decomposition.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/target/node_field.hpp"

namespace scanify {
namespace {

/// Whether its input comes from no Clip that keeps it within ±kTanhIsOne.
bool may_get_large_values(const NodeProto& node, Graph& graph) {
  const NodeProto* clip = graph.producer(input_of(node, 0));
  const auto is_near = [&](int index, std::string_view attribute) {
    const double bound = number_in(input_of(*clip, index), graph).value_or(float_attribute(*clip, attribute, INFINITY));
    return std::abs(bound) <= kTanhIsOne;
  };
  return clip == nullptr || !is_op(*clip, "Clip") || !is_near(1, "min") || !is_near(2, "max");
}

bool reads_joined_columns(const NodeProto& node, Graph& graph) {
  const NodeProto* before = graph.producer(input_of(node, 0));
  if (before == nullptr || !is_op(*before, "Concat")) return false;
  const int64_t axis = int_attribute(*before, "axis", 0);
  return axis == -1 || axis == graph.fact(node.input(0)).rank() - 1;
}

bool reads_dynamic_dims(const NodeProto& node, Graph& graph) { return !graph.fact(input_of(node, 0)).fixed_shape(); }

bool has_unequal_ranks(const NodeProto& node, Graph& graph) {
  const auto differs = [&](const std::string& input) {
    return graph.fact(input).rank() != graph.fact(node.input(0)).rank();
  };
  return std::ranges::any_of(node.input(), differs);
}

bool has_equal_shapes(const NodeProto& node, Graph& graph) {
  return std::ranges::all_of(node.input(), [&](const std::string& input) {
    return graph.fact(input).shape == graph.fact(node.input(0)).shape;
  });
}

bool skips_an_operand(const NodeProto& node, Graph& /*graph*/) {
  return std::ranges::any_of(node.input(), &std::string::empty);
}

bool is_elementwise(const NodeProto& node, Graph& /*graph*/) { return traits_of(node).elements == Elements::pointwise; }

/// The sizes of a MatMul's operand before the two axes of its matrices.
Sizes batch_of(const NodeProto& node, int operand, Graph& graph) {
  Sizes sizes = graph.fact(input_of(node, operand)).shape.value_or(Sizes());
  sizes.resize(std::max<size_t>(sizes.size(), 2) - 2);
  return sizes;
}

bool has_unequal_batches(const NodeProto& node, Graph& graph) {
  return batch_of(node, 0, graph) != batch_of(node, 1, graph);
}

bool broadcasts(const NodeProto& node, Graph& graph) {
  if (is_op(node, "MatMul")) {  // One matrix for all is no broadcast.
    return product_of(batch_of(node, 0, graph)) != 1 && product_of(batch_of(node, 1, graph)) != 1 &&
           has_unequal_batches(node, graph);
  }
  const std::optional<Sizes> shape = graph.fact(output_of(node, 0)).shape;
  return std::ranges::any_of(node.input(), [&](const std::string& input) {
    return !graph.constant(input) && (!shape || graph.fact(input).shape != shape);
  });
}

bool has_constant_beyond_channels(const NodeProto& node, Graph& graph) {
  return std::ranges::any_of(node.input(), [&](const std::string& input) {
    return graph.constant(input) && !is_for_each_channel(graph.fact(input), graph.fact(output_of(node, 0)));
  });
}

bool has_a_constant_operand(const NodeProto& node, Graph& graph) {
  return std::ranges::any_of(node.input(), [&](const std::string& input) { return graph.constant(input).has_value(); });
}

/// Whether a runtime may drop the node, or merge it into a Conv or a MatMul before it.
bool may_be_merged(const NodeProto& node, Graph& graph) {
  return traits_of(node).elements == Elements::same ||
         is_any_op(node, {"BatchNormalization", "Clip", "Relu", "Transpose"}) ||
         (is_any_op(node, {"Add", "Div", "Max", "Min", "Mul", "Sub"}) && has_a_constant_operand(node, graph));
}

/// The Conv or MatMul that the node reads, also through the nodes that a runtime merges into one. It is null if there
/// is none.
const NodeProto* product_before(const NodeProto& node, Graph& graph) {
  constexpr int kMostMergedNodes = 16;
  const NodeProto* at = &node;
  for (int count = 0; count < kMostMergedNodes; ++count) {
    at = graph.producer(input_of(*at, graph.constant(input_of(*at, 0)) ? 1 : 0));
    if (at == nullptr || is_any_op(*at, {"Conv", "MatMul"})) return at;
    if (!may_be_merged(*at, graph)) break;
  }
  return nullptr;
}

/// Whether the node follows a product of rank 3 or more, with a constant that is not shaped like that product's bias.
bool has_odd_constant_after_product(const NodeProto& node, Graph& graph) {
  const NodeProto* product = has_a_constant_operand(node, graph) ? product_before(node, graph) : nullptr;
  if (product == nullptr || graph.fact(output_of(*product, 0)).rank() < 3) return false;
  const Fact result = graph.fact(output_of(*product, 0));
  const int64_t channel_axis = is_op(*product, "Conv") ? 1 : -1;
  const int64_t rank = graph.fact(output_of(node, 0)).rank();
  return std::ranges::any_of(node.input(), [&](const std::string& input) {
    const std::optional<Tensor> constant = graph.constant(input);
    if (!constant || constant->size() == 1) return false;
    const Size channels = graph.fact(input).dim(channel_axis < 0 ? channel_axis : channel_axis - rank);
    return channels != constant->size() || channels != result.dim(channel_axis);
  });
}

/// SiLU and Gelu are often written out, with products and a sum of one.
bool may_be_part_of_an_activation(const NodeProto& node, Graph& graph) {
  const auto is_product = [&](const std::string& name) {
    const NodeProto* source = graph.producer(name);
    return source != nullptr && is_op(*source, "Mul");
  };
  return is_op(node, "Mul") || (is_op(node, "Add") && std::ranges::any_of(node.input(), is_product));
}

/// Whether a Conv leads to the node's result through so many activations.
bool activates_a_conv(const NodeProto& node, int activations, int most_nodes, Graph& graph) {
  if (is_op(node, "Conv")) return activations <= 0;
  const bool counts = is_fusable_activation(node);
  if (most_nodes == 0 || !(counts || may_be_part_of_an_activation(node, graph) || may_be_merged(node, graph))) {
    return false;
  }
  return std::ranges::any_of(node.input(), [&](const std::string& input) {
    const NodeProto* before = graph.producer(input);
    return before != nullptr && activates_a_conv(*before, activations - (counts ? 1 : 0), most_nodes - 1, graph);
  });
}

bool is_second_activation_of_a_conv(const NodeProto& node, Graph& graph) {
  constexpr int kMostNodes = 10;
  return is_fusable_activation(node) && activates_a_conv(node, 2, kMostNodes, graph);
}

bool has_one_position(const NodeProto& node, Graph& graph) {
  const Sizes shape = graph.fact(input_of(node, 0)).shape.value_or(Sizes());
  return shape.size() > 2 && product_of(Sizes(shape.begin() + 2, shape.end())) == 1;
}

/// Whether a subgraph of the node reads anything but constants from around it.
bool reads_outer_values(const NodeProto& node, Graph& graph) {
  const std::vector<std::string> all = reads(node);
  const auto own = std::ranges::count_if(node.input(), [](const std::string& input) { return !input.empty(); });
  return std::any_of(all.begin() + own, all.end(), [&](const std::string& name) { return !graph.stored(name); });
}

bool computes_from_shapes(const NodeProto& node, Graph& graph) {
  return graph.fact(output_of(node, 0)).content.has_value();
}

bool has_dynamic_batch(const NodeProto& node, Graph& graph) {
  return !is_known(graph.fact(input_of(node, 0)).dim(int_attribute(node, "layout", 0) == 0 ? 1 : 0));
}

bool gives_unknown_rank(const NodeProto& node, Graph& graph) {
  return std::ranges::any_of(node.output(), [&](const std::string& name) { return !graph.fact(name).shape; });
}

bool is_depthwise(const NodeProto& node, Graph& graph) { return graph.fact(input_of(node, 1)).dim(1) == 1; }

bool shares_weights_with_a_conv(const NodeProto& node, Graph& graph) {
  return std::ranges::any_of(graph.consumers(input_of(node, 1)),
                             [](const NodeProto* reader) { return is_op(*reader, "Conv"); });
}

bool may_resize_channels(const NodeProto& node, Graph& graph) {
  const auto stays = [&](int axis) {
    const Size size = graph.fact(input_of(node, 0)).dim(axis);
    return size != kUnknown && size == graph.fact(output_of(node, 0)).dim(axis);
  };
  return !stays(0) || !stays(1);
}

bool reads_only_foldable_values(const NodeProto& node, Graph& graph) {
  return std::ranges::all_of(node.input(),
                             [&](const std::string& name) { return name.empty() || folds_at_load(name, graph); });
}

bool feeds_an_elementwise_node(const NodeProto& node, Graph& graph) {
  return std::ranges::any_of(graph.consumers(output_of(node, 0)),
                             [&](const NodeProto* reader) { return is_elementwise(*reader, graph); });
}

/// Whether a reader of its result is a quantized node: one that reads a DequantizeLinear of run-time values.
bool feeds_a_quantized_node(const NodeProto& node, Graph& graph) {
  const auto is_dequantized = [&](const std::string& name) {
    const NodeProto* source = graph.producer(name);
    return source != nullptr && is_op(*source, "DequantizeLinear") && !graph.constant(input_of(*source, 0));
  };
  return std::ranges::any_of(graph.consumers(output_of(node, 0)), [&](const NodeProto* reader) {
    return std::ranges::any_of(reader->input(), is_dequantized);
  });
}

bool gives_an_output_that_is_read(const NodeProto& node, Graph& graph) {
  const std::string& result = output_of(node, 0);
  return std::ranges::count(graph.editor().graph().output(), result, &ValueInfoProto::name) > 0 &&
         !graph.consumers(result).empty();
}

/// The names under which a Scan's body gets the steps of its inputs.
NameSet step_names(const NodeProto& scan, const GraphProto& body) {
  const int64_t first = body.input_size() - int_attribute(scan, "num_scan_inputs", 0);
  NameSet names;
  for (int at = 0; at < body.input_size(); ++at) {
    if (at >= first) names.insert(body.input(at).name());
  }
  return names;
}

bool leaves_steps_unread(const NodeProto& scan, Graph& /*graph*/) {
  return std::ranges::any_of(subgraphs(scan), [&](const GraphProto* body) {
    NameSet unread = step_names(scan, *body);
    for (const NodeProto& node : body->node()) {
      for_each_read(node, [&](const std::string& name) { unread.erase(name); });
    }
    return !unread.empty();
  });
}

/// A runtime may write a node's result over its first operand. Whether a new state can so end up in the memory of a
/// step, which the next step then overwrites.
bool may_put_a_state_in_a_step(const NodeProto& scan, Graph& /*graph*/) {
  return std::ranges::any_of(subgraphs(scan), [&](const GraphProto* body) {
    NameSet in_a_step = step_names(scan, *body);
    const int64_t states = body->input_size() - std::ssize(in_a_step);
    for (const NodeProto& node : body->node()) {
      const bool may_work_in_place = !is_any_op(node, {"Conv", "DynamicQuantizeLinear", "Gemm", "MatMul"});
      if (may_work_in_place && in_a_step.contains(input_of(node, 0))) {
        in_a_step.insert(node.output().begin(), node.output().end());
      }
    }
    return std::ranges::any_of(body->output() | std::views::take(states),
                               [&](const ValueInfoProto& state) { return in_a_step.contains(state.name()); });
  });
}

}  // namespace

NodeCondition node_condition(const std::string& text) {
  static const std::map<std::string, NodeCondition> conditions = {
      {"before a quantized node", feeds_a_quantized_node},
      {"before an elementwise node", feeds_an_elementwise_node},
      {"broadcasting", broadcasts},
      {"constants beyond channels", has_constant_beyond_channels},
      {"depthwise", is_depthwise},
      {"elementwise", is_elementwise},
      {"equal shapes", has_equal_shapes},
      {"foldable", reads_only_foldable_values},
      {"free batch", has_dynamic_batch},
      {"free sizes", reads_dynamic_dims},
      {"joined columns", reads_joined_columns},
      {"large values", may_get_large_values},
      {"odd constant after a product", has_odd_constant_after_product},
      {"of shapes", computes_from_shapes},
      {"one position", has_one_position},
      {"output that is read", gives_an_output_that_is_read},
      {"outer values", reads_outer_values},
      {"resized channels", may_resize_channels},
      {"second activation of a Conv", is_second_activation_of_a_conv},
      {"skipped operands", skips_an_operand},
      {"states in place of steps", may_put_a_state_in_a_step},
      {"tied weights", shares_weights_with_a_conv},
      {"unequal batches", has_unequal_batches},
      {"unequal ranks", has_unequal_ranks},
      {"unknown rank", gives_unknown_rank},
      {"unread steps", leaves_steps_unread}};
  const auto found = conditions.find(text);
  return found != conditions.end() ? found->second : nullptr;
}

}  // namespace scanify
