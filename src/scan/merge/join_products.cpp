#include <algorithm>

#include "onnx_rewrite/factory/take.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/scan/body.hpp"
#include "src/scan/merge/merge.hpp"
#include "src/scan/products.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify {
namespace {

using Products = std::vector<Product>;

/// A sequence that is rows times a constant matrix, plus a constant bias.
struct Projection {
  std::string rows;
  Value matrix;
  Value bias;
};

class ProductJoiner {
 public:
  ProductJoiner(Scan& scan, NodeFactory& outer) : scan_(scan), outer_(outer) {
    const NameSet varying = varying_names(scan);
    Body body(scan, outer);
    for (const Product& product : find_weight_products(scan, outer.scope()).in_body) {
      const Fact result = body.fact(product.output);
      const bool is_whole_input =
          input_for(product.addend) != nullptr && body.fact(product.addend).shape == result.shape;
      const bool is_bias = !varying.contains(product.addend) && body.fact(product.addend).rank() <= 1;
      if (result.rank() == 2 && is_known(result.dim(1)) && (is_whole_input || is_bias)) {
        by_rows_[product.rows].push_back(product);
      }
    }
    for (auto& [rows, group] : by_rows_) {
      std::ranges::stable_partition(group,
                                    [&](const Product& product) { return input_for(product.addend) != nullptr; });
    }
  }

  /// The first product of a group to be met gives way to the wide one, and the others read its parts.
  std::optional<Values> operator()(const Site& site, NodeFactory& body) {
    const Products& group = by_rows_[input_of(site.node, 0)];
    const std::string& output = output_of(site.node, 0);
    if (!can_join(group) || std::ranges::count(group, output, &Product::output) == 0) return std::nullopt;
    if (!parts_.contains(output)) join(group, site.graph, body);
    return Values{body.value(parts_[output])};
  }

 private:
  const Scan::ScannedTensor* input_for(const std::string& step) const {
    const auto found = std::ranges::find(scan_.inputs, step, &Scan::ScannedTensor::step);
    return found != scan_.inputs.end() ? &*found : nullptr;
  }

  bool can_join(const Products& group) const {
    const auto adds_nothing = [](const Product& product) { return product.addend.empty(); };
    return group.size() > 1 && (input_for(group[0].addend) != nullptr || std::ranges::all_of(group, adds_nothing));
  }

  Value matrix_of(const Product& product) {
    const Value matrix = folded_as_stored(product.matrix, outer_);
    return product.is_matrix_transposed ? outer_.transpose(matrix, {1, 0}) : matrix;
  }

  std::optional<Projection> projection_of(const std::string& whole) {
    Scope& scope = outer_.scope();
    const NodeProto* node = scope.producer(whole);
    std::string bias;
    if (node != nullptr && is_op(*node, "Add")) {
      bias = input_of(*node, 1);
      node = scope.producer(input_of(*node, 0));
    }
    if (node == nullptr || !is_op(*node, "MatMul")) return std::nullopt;
    const Value matrix = folded_as_stored(input_of(*node, 1), outer_);
    if (!matrix.constant || matrix.constant->rank() != 2 || scope.fact(node->input(0)).rank() != 3) return std::nullopt;
    const int64_t width = matrix.constant->shape()[1];
    const std::optional<Tensor> numbers =
        bias.empty() ? scalar(Type::float32, 0).broadcast({width}) : scope.constant(bias);
    if (!numbers || numbers->size() != width || numbers->rank() < 1 || numbers->shape().back() != width) {
      return std::nullopt;
    }
    return Projection{node->input(0), matrix, outer_.constant(numbers->reshaped({width}), "B")};
  }

  /// The sequences side by side. Projections of one input become one, which saves copying them.
  Value side_by_side(const std::vector<std::string>& wholes) {
    Values parts;
    Values matrices;
    Values biases;
    NameSet inputs;
    for (const std::string& whole : wholes) {
      parts.push_back(outer_.value(whole));
      const Projection projection = projection_of(whole).value_or(Projection());
      inputs.insert(projection.rows);
      matrices.push_back(projection.matrix);
      biases.push_back(projection.bias);
    }
    if (wholes.size() == 1 || inputs.size() > 1 || inputs.contains("")) return outer_.concat(parts, 2);
    const Value product =
        outer_.op("MatMul", {outer_.value(*inputs.begin()), outer_.named("W", outer_.concat(matrices, 1))});
    return for_onnxruntime::add_bias(product, outer_.concat(biases, 0), outer_);
  }

  /// The addends of all steps. Those that are inputs come first, and a bias is repeated for each step.
  Value all_addends(const Products& group, const Ints& widths) {
    std::vector<std::string> wholes;
    for (const Product& product : group) {
      if (const Scan::ScannedTensor* input = input_for(product.addend)) wholes.push_back(input->whole);
    }
    Values addends{side_by_side(wholes)};
    for (size_t at = wholes.size(); at < group.size(); ++at) {
      const Value bias = group[at].addend.empty() ? outer_.number(Type::float32, 0) : outer_.folded(group[at].addend);
      addends.push_back(for_onnxruntime::broadcast_like(outer_.op("Expand", {bias, outer_.ints({widths[at]})}),
                                                        outer_.slice(addends[0], 2, 0, 1), outer_));
    }
    return outer_.named("all_x", outer_.concat(addends, 2));
  }

  void join(const Products& group, Graph& graph, NodeFactory& body) {
    Values matrices;
    Ints widths;
    for (const Product& product : group) {
      matrices.push_back(matrix_of(product));
      widths.push_back(graph.fact(product.output).dim(1).number());
    }
    Value sums = body.op("MatMul", {body.value(group[0].rows), outer_.named("R", outer_.concat(matrices, 1))});
    if (const Scan::ScannedTensor* first = input_for(group[0].addend)) {
      const Value whole = all_addends(group, widths);
      scan_.inputs.push_back({whole.name, outer_.fresh("x"), outer_.fact(whole).step(0), 0, first->backward});
      graph.assume(scan_.inputs.back().step, scan_.inputs.back().fact);
      sums = sums + body.value(scan_.inputs.back().step);
    }
    const Values parts = body.split(sums, 1, widths);
    for (size_t at = 0; at < group.size(); ++at) parts_[group[at].output] = parts[at].name;
  }

  Scan& scan_;
  NodeFactory& outer_;
  std::map<std::string, Products> by_rows_;
  Renames parts_;
};

}  // namespace

void join_products(Scan& scan, NodeFactory& outer) {
  rewrite_body(scan, outer, ProductJoiner(scan, outer));
  remove_dead_code(scan);
}

}  // namespace scanify
