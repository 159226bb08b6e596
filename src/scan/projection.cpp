#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/scan/body.hpp"
#include "src/scan/simplify.hpp"

namespace scanify {
namespace {

class Projector {
 public:
  Projector(Scan& scan, NodeFactory& outer) : scan_(scan), outer_(outer), varying_(varying_names(scan)) {
    for (const Scan::Sequence& input : scan.inputs) {
      if (input.axis == 0 && !input.backward && input.fact.rank() >= 1) wholes_[input.step] = input.whole;
    }
  }

  std::optional<Values> operator()(const NodeProto& node, NodeFactory& body) {
    if (node.output_size() != 1 || node.input_size() < 2) return std::nullopt;
    const Value result = is_op(node, "Add") ? biased(node, body) : multiplied(node, body);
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
    const Scan::Sequence& input =
        scan_.inputs.emplace_back(Scan::Sequence{whole.name, outer_.fresh("projected"), outer_.fact(whole).step(0)});
    body.scope().assume(input.step, input.fact);
    wholes_[input.step] = input.whole;
    projected_.insert(input.step);
    return body.value(input.step);
  }

  Value biased(const NodeProto& node, NodeFactory& body) {
    for (const int side : {0, 1}) {
      const std::string& step = node.input(side);
      const std::string& bias = node.input(1 - side);
      if (projected_.contains(step) && is_fixed(bias, body.scope().fact(step).rank())) {
        return step_of(outer_.biased(outer_.value(wholes_[step]), outer_.folded(bias)), body);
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
    const bool is_plain_gemm = is_op(node, "Gemm") && int_attribute(node, "transA", 0) == 0 &&
                               float_attribute(node, "alpha", 1) == 1 &&
                               (float_attribute(node, "beta", 1) == 1 || input_of(node, 2).empty());
    if (!(is_plain_gemm || is_op(node, "MatMul")) || !is_fixed(node.input(1), 2) || is_fixed(node.input(1), 1)) {
      return {};
    }
    const auto [parts, widths] = parts_of(node.input(0), body.scope());
    if (std::ranges::none_of(parts, [&](const std::string& part) { return wholes_.contains(part); })) return {};
    // Cutting a 16-bit sum in two would round it twice.
    if (parts.size() > 1 && bits_of(outer_.scope().fact(node.input(1)).type) < 32) return {};

    Value weights = outer_.folded(node.input(1));
    if (int_attribute(node, "transB", 0) != 0) weights = outer_.transpose(weights, {1, 0});
    const Values blocks = parts.size() > 1 ? outer_.split(weights, 0, widths) : Values{weights};
    Value outside;
    Values rest;
    Values rest_blocks;
    for (size_t at = 0; at < parts.size(); ++at) {
      if (wholes_.contains(parts[at])) {
        const Value whole = outer_.value(wholes_[parts[at]]);
        outside = outside + outer_.matmul(whole, body.scope().fact(parts[at]).rank() + 1, blocks[at]);
      } else {
        rest.push_back(body.value(parts[at]));
        rest_blocks.push_back(blocks[at]);
      }
    }
    const std::string& addend = input_of(node, 2);
    const bool adds_outside = is_fixed(addend, 2);
    Value sum = step_of(adds_outside ? outer_.biased(outside, outer_.folded(addend)) : outside, body);
    if (!rest.empty()) {
      const int64_t step_rank = body.fact(sum).rank();
      sum = body.matmul(body.concat(rest, step_rank - 1), step_rank, outer_.concat(rest_blocks, 0)) + sum;
    }
    return adds_outside ? sum : sum + body.value(addend);
  }

  Scan& scan_;
  NodeFactory& outer_;
  NameSet varying_;
  Renames wholes_;     // The sequence that each input of the body is a step of.
  NameSet projected_;  // The inputs that were added here.
};

}  // namespace

void hoist_projections(Scan& scan, NodeFactory& outer) {
  rewrite_body(scan, outer, Projector(scan, outer));
  drop_dead(scan);
}

}  // namespace scanify
