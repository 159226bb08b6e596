#include <algorithm>

#include "onnx_rewrite/factory/take.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/scan/body.hpp"
#include "src/scan/merge/merge.hpp"
#include "src/scan/products.hpp"
#include "src/target/onnxruntime/operators.hpp"

namespace scanify {
namespace {

using Products = std::vector<Product>;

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
  }

  /// The first product of a group gives way to the wide one, and the others read its parts.
  std::optional<Values> operator()(const Site& site, NodeFactory& body) {
    const Products& group = by_rows_[input_of(site.node, 0)];
    const std::string& output = output_of(site.node, 0);
    if (!can_join(group) || std::ranges::count(group, output, &Product::output) == 0) return std::nullopt;
    if (output == group[0].output) join(group, site.graph, body);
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

  /// The addends of all steps, side by side. A bias is repeated for each.
  Value all_addends(const Products& group, const Ints& widths) {
    const Value first = outer_.value(input_for(group[0].addend)->whole);
    Values addends;
    for (const Product& product : group) {
      if (const Scan::ScannedTensor* input = input_for(product.addend)) {
        addends.push_back(outer_.value(input->whole));
        continue;
      }
      const int64_t width = widths[addends.size()];
      const Value bias = product.addend.empty() ? outer_.number(Type::float32, 0) : outer_.folded(product.addend);
      addends.push_back(for_onnxruntime::broadcast_like(outer_.op("Expand", {bias, outer_.ints({width})}),
                                                        width == widths[0] ? first : outer_.slice(first, 2, 0, 1),
                                                        outer_));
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
