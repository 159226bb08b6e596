#include <algorithm>

#include "onnx_rewrite/analysis/evaluate.hpp"
#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/decompositions/decompose.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

Patch as_initializers(const Site& site, const std::vector<Tensor>& tensors) {
  NodeFactory f(site.graph, label_of(site.node));
  Values values;
  for (const Tensor& tensor : tensors) {
    values.push_back({&f, site.node.output(static_cast<int>(values.size())), tensor});
  }
  return replacing(site, values, f);
}

/// Whether the result is large and would be stored beside its operand, as for an embedding that is also transposed.
bool would_store_twice(const Site& site) {
  Graph& graph = site.graph;
  const auto is_large = [&](const std::string& name) {
    return element_count(graph.fact(name).fixed_shape().value_or(Shape())) > kMaxFilledElements;
  };
  const auto varies = [&](const std::string& name) {
    return !graph.constant(name) && !graph.fact(name).fixed_content();
  };
  const auto stays = [&](const NodeProto* reader) { return std::ranges::any_of(reads(*reader), varies); };
  const auto is_shared = [&](const std::string& name) {
    return is_large(name) && std::ranges::any_of(graph.consumers(name), stays);
  };
  return !is_op(site.node, "Identity") && is_large(site.node.output(0)) &&
         std::ranges::any_of(site.node.input(), is_shared);
}

std::optional<Patch> from_stored_operands(const Site& site) {
  const NodeProto& node = site.node;
  if (expands_its_operands(node, site.graph) || would_store_twice(site)) {
    // An Expand says the same, and more runtimes have it.
    const auto is_expand = [](const NodeProto& other, Graph& /*graph*/) { return is_op(other, "Expand"); };
    return is_op(node, "ConstantOfShape") ? decomposed(site, is_expand) : std::nullopt;
  }
  if (!can_evaluate(node)) {
    return decomposed(site, [](const NodeProto& other, Graph& /*graph*/) { return can_evaluate(other); });
  }
  const std::optional<std::vector<Tensor>> results = evaluate(node, site.graph);
  return results ? std::optional(as_initializers(site, *results)) : std::nullopt;
}

std::optional<Patch> from_fixed_sizes(const Site& site) {
  const Fact result = site.graph.fact(site.node.output(0));
  const std::optional<Ints> content = result.fixed_content();
  if (!content || site.node.output_size() > 1 || !is_computable(result.type)) return std::nullopt;
  // Data times 0 is known too. It stays, since `hide_sizes` writes such a Mul to keep a runtime from folding a size.
  const auto is_data = [&](const std::string& name) { return !name.empty() && !site.graph.fact(name).content; };
  if (is_op(site.node, "Mul") && std::ranges::any_of(site.node.input(), is_data)) return std::nullopt;
  return as_initializers(site, {cast(int_tensor(*content, result.fixed_shape().value_or(Shape())), result.type)});
}

}  // namespace

std::optional<Patch> fold_constant(const Site& site) {
  const NodeProto& node = site.node;
  Graph& graph = site.graph;
  if (output_of(node, 0).empty() || !subgraphs(node).empty()) return std::nullopt;
  if (reads_only_stored_values(node, graph)) {
    const bool names_an_output = is_op(node, "Identity") && graph.is_output(node.output(0));
    if (names_an_output) return std::nullopt;
    if (std::optional<Patch> patch = from_stored_operands(site)) return patch;
  } else if (is_op(node, "Gemm") && graph.stored(input_of(node, 0)) && graph.stored(input_of(node, 1))) {
    // As in the first step of an unrolled layer: the product is known, and only the sum is left.
    return decomposed(site, [](const NodeProto& other, Graph& /*graph*/) { return is_any_op(other, {"Add", "Mul"}); });
  }
  return from_fixed_sizes(site);
}

std::optional<Patch> SizesSeen::reused(const Site& site) {
  const std::string& name = output_of(site.node, 0);
  const Fact& fact = site.graph.fact(name);
  if (site.node.output_size() != 1 || fact.type != Type::int64 || fact.fixed_content()) return std::nullopt;
  if (!fact.content || !fact.shape) return std::nullopt;
  Sizes key{fact.rank()};
  key.insert(key.end(), fact.shape->begin(), fact.shape->end());
  key.insert(key.end(), fact.content->begin(), fact.content->end());
  if (std::ranges::count(key, kUnknown) > 0 || site.graph.is_output(name)) return std::nullopt;
  std::string& earlier = names_[key];
  // It has no producer here if it is in another branch.
  if (site.graph.producer(earlier) != nullptr) return replaced_by_name(site, earlier);
  earlier = name;
  return std::nullopt;
}

}  // namespace onnx_rewrite
