#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/scan/body.hpp"
#include "src/scan/products.hpp"
#include "src/scan/tidy/tidy.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify {
namespace {

class Projector {
 public:
  Projector(Scan& scan, NodeFactory& outer) : scan_(scan), outer_(outer), varying_(varying_names(scan)) {
    for (const Scan::ScannedTensor& input : scan.inputs) {
      if (input.axis == 0 && !input.backward && outer.scope().fact(input.whole).rank() >= 2) {
        wholes_[input.step] = input.whole;
      }
    }
  }

  std::optional<Values> operator()(const Site& site, NodeFactory& body) {
    const NodeProto& node = site.node;
    body_ = &site.graph;
    if (node.output_size() != 1 || node.input_size() < 2) return std::nullopt;
    const Value result = is_op(node, "Add") ? with_bias(node, body) : multiplied(node, body);
    if (!result) return std::nullopt;
    varying_.insert(result.name);
    return Values{result};
  }

 private:
  /// Whether it is the same at every step, and lines up with the last axes of a step of this rank.
  bool is_fixed(const std::string& name, int64_t max_rank) {
    const int64_t own = varying_.contains(name) ? -1 : outer_.scope().fact(name).rank();
    return 0 <= own && own <= max_rank;
  }

  Value step_of(const Value& whole, NodeFactory& body) {
    const Scan::ScannedTensor& input = scan_.inputs.emplace_back(
        Scan::ScannedTensor{whole.name, outer_.fresh("projected"), outer_.fact(whole).step(0)});
    body_->assume(input.step, input.fact);
    wholes_[input.step] = input.whole;
    projected_.insert(input.step);
    return body.value(input.step);
  }

  Value with_bias(const NodeProto& node, NodeFactory& body) {
    for (const int side : {0, 1}) {
      const std::string& step = node.input(side);
      const std::string& bias = node.input(1 - side);
      if (projected_.contains(step) && is_fixed(bias, body.scope().fact(step).rank())) {
        return step_of(for_onnxruntime::add_bias(outer_.value(wholes_[step]), outer_.folded(bias), outer_), body);
      }
    }
    return {};
  }

  /// What the rows are made of, side by side, and the width of each part.
  static std::pair<std::vector<std::string>, Ints> parts_of(const std::string& rows, Scope& scope) {
    const NodeProto* concat = scope.producer(rows);
    if (concat == nullptr || !is_op(*concat, "Concat")) return {{rows}, {}};
    const int64_t axis = int_attribute(*concat, "axis", 0);
    Sizes widths;
    for (const std::string& part : concat->input()) widths.push_back(scope.fact(part).dim(-1));
    if (!all_known(widths) || (axis != -1 && axis != scope.fact(rows).rank() - 1)) return {{rows}, {}};
    return {{concat->input().begin(), concat->input().end()}, numbers_in(widths).value_or(Ints())};
  }

  Value multiplied(const NodeProto& node, NodeFactory& body) {
    const std::optional<Product> product = read_product(node);
    if (!product || !is_fixed(product->matrix, 2) || is_fixed(product->matrix, 1)) return {};
    const auto [parts, widths] = parts_of(product->rows, body.scope());
    if (std::ranges::none_of(parts, [&](const std::string& part) { return wholes_.contains(part); })) return {};
    // Cutting a 16-bit sum in two would round it twice.
    if (parts.size() > 1 && bits_of(outer_.scope().fact(product->matrix).type) < 32) return {};

    Value weights = outer_.folded(product->matrix);
    if (product->is_matrix_transposed) weights = outer_.transpose(weights, {1, 0});
    const Values blocks = parts.size() > 1 ? outer_.split(weights, 0, widths) : Values{weights};
    Value outside;
    Values rest;
    Values rest_blocks;
    for (size_t at = 0; at < parts.size(); ++at) {
      if (wholes_.contains(parts[at])) {
        const Value whole = outer_.value(wholes_[parts[at]]);
        outside = outside + for_onnxruntime::matmul(whole, body.scope().fact(parts[at]).rank() + 1, blocks[at], outer_);
      } else {
        rest.push_back(body.value(parts[at]));
        rest_blocks.push_back(blocks[at]);
      }
    }
    const std::string& addend = product->addend;
    const bool adds_outside = is_fixed(addend, 2);
    Value sum =
        step_of(adds_outside ? for_onnxruntime::add_bias(outside, outer_.folded(addend), outer_) : outside, body);
    if (!rest.empty()) {
      const int64_t step_rank = body.fact(sum).rank();
      sum = for_onnxruntime::matmul(body.concat(rest, step_rank - 1), step_rank, outer_.concat(rest_blocks, 0), body) +
            sum;
    }
    return adds_outside ? sum : sum + body.value(addend);
  }

  Scan& scan_;
  NodeFactory& outer_;
  Graph* body_ = nullptr;
  NameSet varying_;
  Renames wholes_;     // The sequence that each input of the body is a step of.
  NameSet projected_;  // The inputs that were added here.
};

}  // namespace

void hoist_projections(Scan& scan, NodeFactory& outer) {
  rewrite_body(scan, outer, Projector(scan, outer));
  remove_dead_code(scan);
}

}  // namespace scanify
