#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/fixed/floats/floats.hpp"
#include "src/fixed/operands.hpp"

namespace scanify::fixed {
namespace {

/// The constant as a list, if it adds the same to each row of a result with this shape, and leaves that shape alone.
std::optional<Tensor> as_bias(const std::string& name, const Fact& result, Scope& scope) {
  const std::optional<Tensor> constant = scope.constant(name);
  const std::optional<int64_t> columns = result.dim(-1).if_known();
  if (!constant || !columns || constant->rank() > result.rank()) return std::nullopt;
  if (constant->size() == 1) return constant->reshaped({1}).broadcast({*columns});
  const bool is_a_row = constant->size() == *columns && constant->shape().back() == *columns;
  return is_a_row ? std::optional(constant->reshaped({*columns})) : std::nullopt;
}

/// The Add of a bias, if nothing else reads the product.
std::optional<Tensor> bias_after(const NodeProto& product, Graph& graph) {
  const std::string& name = product.output(0);
  const std::vector<const NodeProto*> readers = graph.consumers(name);
  if (readers.size() != 1 || graph.is_output(name) || !is_op(*readers[0], "Add")) return std::nullopt;
  return as_bias(other_operand(*readers[0], name), graph.fact(name), graph);
}

bool has_a_constant_matrix(const NodeProto& node, Graph& graph) {
  const std::optional<Product> product = read_product(node, graph);
  return product && product->weights.rank() == 2 && input_of(node, 2).empty();
}

/// It is absent if the sizes of the rows are not known well enough.
Value as_gemm(const NodeProto& product, const std::optional<Tensor>& bias, NodeFactory& f) {
  const NodeView op{product, f.scope()};
  const Sizes sizes = op.input(0).shape.value_or(Sizes());
  const std::optional<Sizes> result = op.result().shape;
  if (sizes.empty() || !result) return {};
  const bool is_a_matrix = sizes.size() == 2;
  Values operands{f.value(product.input(0)), f.value(product.input(1))};
  if (!is_a_matrix) {
    operands[0] = f.reshape_to_sizes(operands[0], {product_of({sizes.begin(), sizes.end() - 1}), sizes.back()});
  }
  if (!operands[0]) return {};
  if (bias) operands.push_back(f.constant(*bias, "bias"));
  const Value rows = f.op("Gemm", operands, {product.attribute().begin(), product.attribute().end()});
  return is_a_matrix ? rows : f.reshape_to_sizes(rows, *result);
}

/// A Gemm whose third operand is no bias adds that in a node of its own.
Value with_a_plain_bias(const Site& site, NodeFactory& f) {
  const NodeProto& gemm = site.node;
  const std::optional<Tensor> bias = read_product(gemm, site.graph)
                                         ? as_bias(gemm.input(2), site.graph.fact(gemm.output(0)), site.graph)
                                         : std::nullopt;
  const Value product = as_gemm(gemm, bias, f);
  return bias || !product ? product : product + f.value(gemm.input(2));
}

Value as_gemm_with_bias(const Site& site, NodeFactory& f) {
  const NodeProto& node = site.node;
  if (is_op(node, "Gemm") && !input_of(node, 2).empty()) return with_a_plain_bias(site, f);
  if (is_op(node, "MatMul") && has_a_constant_matrix(node, site.graph) && !bias_after(node, site.graph)) {
    return as_gemm(node, std::nullopt, f);
  }
  if (!is_op(node, "Add")) return {};
  for (const std::string& operand : node.input()) {
    const NodeProto* product = site.graph.producer(operand);
    if (product == nullptr || !has_a_constant_matrix(*product, site.graph)) continue;
    if (const std::optional<Tensor> bias = bias_after(*product, site.graph)) return as_gemm(*product, bias, f);
  }
  return {};
}

/// The other products have decompositions that lead to these.
bool is_a_plain_product(const NodeProto& node, Graph& graph) {
  if (!is_activation(output_of(node, 0), graph)) return true;
  const bool has_weights_on_the_left = is_any_op(node, {"Gemm", "MatMul"}) && graph.constant(input_of(node, 0));
  if (has_weights_on_the_left) return false;
  if (is_op(node, "Gemm")) {
    return int_attribute(node, "transA", 0) == 0 && float_attribute(node, "alpha", 1) == 1 &&
           float_attribute(node, "beta", 1) == 1;
  }
  if (is_op(node, "MatMul")) return graph.fact(input_of(node, 1)).rank() != 1;
  return !is_op(node, "Einsum");
}

/// One channel that is joined to the end of the features, such as a flag or a level, seldom shares their range. So it
/// is multiplied on its own. A stream holds a layer back with such a channel, which is far larger than the features.
Value without_a_joined_channel(const Site& site, NodeFactory& f) {
  const std::optional<Product> product = is_op(site.node, "Gemm") ? read_product(site.node, site.graph) : std::nullopt;
  if (!product || product->weights.rank() != 2 || !is_a_plain_product(site.node, site.graph)) return {};
  const NodeProto* concat = site.graph.producer(site.node.input(0));
  while (concat != nullptr && only_reshapes(*concat)) concat = site.graph.producer(input_of(*concat, 0));
  if (concat == nullptr || !is_op(*concat, "Concat") || concat->input_size() < 2) return {};
  const int64_t features = product->inputs() - 1;
  const std::string& channel = *concat->input().rbegin();
  const auto has_width = [&](const std::string& name, int64_t width) { return site.graph.fact(name).dim(-1) == width; };
  if (features == 0 || !has_width(concat->output(0), features + 1) || !has_width(channel, 1)) return {};

  Values parts;
  for (int at = 0; at + 1 < concat->input_size(); ++at) parts.push_back(f.value(concat->input(at)));
  const Tensor matrix = product->channel_axis == 0 ? product->weights.transposed({1, 0}) : product->weights;
  Values operands{f.op("Reshape", {f.concat(parts, -1), f.ints({-1, features})}),
                  f.constant(matrix.slice(0, 0, features), "weights")};
  if (!input_of(site.node, 2).empty()) operands.push_back(f.value(site.node.input(2)));
  const Value rest = f.op("Gemm", operands);
  const Tensor row = matrix.slice(0, features, 1);
  return all_zero(row) ? rest : rest + (f.op("Reshape", {f.value(channel), f.ints({-1, 1})}) * f.constant(row, "row"));
}

}  // namespace

void write_products_as_gemms(Editor& editor) {
  decompose(editor, is_a_plain_product);
  rewrite_activations(editor, as_gemm_with_bias);
  rewrite_activations(editor, without_a_joined_channel);
}

}  // namespace scanify::fixed
