#include "src/target/measures.hpp"

#include <algorithm>
#include <limits>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

Sizes only_fixed(Sizes sizes) {
  std::erase_if(sizes, [](const Size& size) { return !is_known(size); });
  return sizes;
}

Sizes count_of_operands(const NodeProto& node, Graph& /*graph*/) { return {node.input_size()}; }
Sizes count_of_results(const NodeProto& node, Graph& /*graph*/) { return {node.output_size()}; }

Sizes sizes_of_axes(const NodeProto& node, Graph& graph) {
  Sizes sizes;
  for (const std::string& name : {input_of(node, 0), input_of(node, 1), output_of(node, 0)}) {
    std::ranges::copy(graph.fact(name).shape.value_or(Sizes()), std::back_inserter(sizes));
  }
  return only_fixed(sizes);
}

Sizes length_of_layer(const NodeProto& node, Graph& graph) {
  return {graph.fact(input_of(node, 0)).dim(int_attribute(node, "layout", 0) == 0 ? 0 : 1)};
}

Sizes batch_of_layer(const NodeProto& node, Graph& graph) {
  return only_fixed({graph.fact(input_of(node, 0)).dim(int_attribute(node, "layout", 0) == 0 ? 1 : 0)});
}

Sizes inputs_of_a_group(const NodeProto& node, Graph& graph) {
  return {graph.fact(input_of(node, 0)).dim(1).divided_exactly(int_attribute(node, "group", 1))};
}

Sizes outputs_of_a_group(const NodeProto& node, Graph& graph) {
  return {graph.fact(output_of(node, 0)).dim(1).divided_exactly(int_attribute(node, "group", 1))};
}

/// The largest magnitude among the node's lists of integers and its int64 constants.
Sizes largest_integer(const NodeProto& node, Graph& graph) {
  int64_t largest = 0;
  const auto include = [&](int64_t number) {
    largest = std::max(largest, std::abs(std::max(number, -std::numeric_limits<int64_t>::max())));
  };
  for (const AttributeProto& attribute : node.attribute()) std::ranges::for_each(attribute.ints(), include);
  for (const std::string& input : node.input()) {
    const std::optional<Tensor> constant = graph.fact(input).type == Type::int64 ? graph.constant(input) : std::nullopt;
    if (constant) std::ranges::for_each(to_ints(*constant), include);
  }
  return {largest};
}

}  // namespace

Measure measure_named(const std::string& word) {
  static const std::map<std::string, Measure> measures = {
      {"batch", batch_of_layer},       {"inputs of a group", inputs_of_a_group},
      {"integers", largest_integer},   {"length", length_of_layer},
      {"operands", count_of_operands}, {"outputs of a group", outputs_of_a_group},
      {"results", count_of_results},   {"size", sizes_of_axes}};
  const auto found = measures.find(word);
  return found != measures.end() ? found->second : nullptr;
}

}  // namespace scanify
