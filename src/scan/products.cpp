#include "src/scan/products.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/scan/body.hpp"

namespace scanify {
namespace {

/// Weights may have a rank that is unknown. A stack of matrices, as attention has, is data.
bool may_be_weights(const std::string& matrix, Scope& scope) {
  const int64_t rank = scope.fact(matrix).rank();
  return rank == 2 || rank == -1;
}

std::optional<Product> product_giving(const std::string& name, Scope& scope) {
  const NodeProto* node = scope.producer(name);
  std::optional<Product> product = node != nullptr ? read_product(*node) : std::nullopt;
  return product && may_be_weights(product->matrix, scope) ? product : std::nullopt;
}

/// The operands of the node that a projection may lie behind. A sum with other data, as in a residual connection, leads
/// to layers that are not the Scan's.
std::vector<std::string> projected_operands(const NodeProto& node, Scope& scope) {
  if (only_moves_elements(node)) return {input_of(node, 0)};
  std::vector<std::string> operands;
  for (int side = 0; side < 2 && is_op(node, "Add"); ++side) {
    const std::string& operand = input_of(node, side);
    const std::string& other = input_of(node, 1 - side);
    const bool is_bias = scope.fact(other).rank() < scope.fact(operand).rank() || scope.constant(other);
    if (is_bias || product_giving(operand, scope)) operands.push_back(operand);
  }
  return operands;
}

}  // namespace

std::optional<Product> read_product(const NodeProto& node) {
  const bool is_plain_gemm = is_op(node, "Gemm") && int_attribute(node, "transA", 0) == 0 &&
                             float_attribute(node, "alpha", 1) == 1 &&
                             (float_attribute(node, "beta", 1) == 1 || input_of(node, 2).empty());
  if (!(is_plain_gemm || is_op(node, "MatMul")) || node.output_size() != 1) return std::nullopt;
  if (input_of(node, 0).empty() || input_of(node, 1).empty()) return std::nullopt;
  return Product{node.output(0), node.input(0), node.input(1), int_attribute(node, "transB", 0) != 0,
                 input_of(node, 2)};
}

std::vector<Product> WeightProducts::all() const {
  std::vector<Product> products = projections;
  products.insert(products.end(), in_body.begin(), in_body.end());
  return products;
}

WeightProducts find_weight_products(const Scan& scan, Scope& outer) {
  WeightProducts found;
  const NameSet varying = varying_names(scan);
  NameSet multiplied;
  for (const NodeProto& node : scan.body) {
    const std::optional<Product> product = read_product(node);
    if (!product || varying.contains(product->matrix) || !may_be_weights(product->matrix, outer)) continue;
    found.in_body.push_back(*product);
    multiplied.insert(product->rows);
  }

  std::vector<std::string> names;
  for (const Scan::ScannedTensor& input : scan.inputs) {
    if (!multiplied.contains(input.step)) names.push_back(input.whole);
  }
  NameSet seen;
  for (size_t at = 0; at < names.size(); ++at) {
    const NodeProto* node = outer.producer(names[at]);
    if (node == nullptr || !seen.insert(names[at]).second) continue;
    if (const std::optional<Product> product = product_giving(names[at], outer)) found.projections.push_back(*product);
    const std::vector<std::string> operands = projected_operands(*node, outer);
    if (!operands.empty()) found.behind_projections.push_back(names[at]);
    names.insert(names.end(), operands.begin(), operands.end());
  }
  return found;
}

}  // namespace scanify
