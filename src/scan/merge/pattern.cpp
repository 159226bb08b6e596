#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/scan/body.hpp"
#include "src/scan/merge/merge.hpp"
#include "src/scan/products.hpp"

namespace scanify {
namespace {

class PatternReader {
 public:
  PatternReader(Scan& scan, NodeFactory& outer) : scan_(scan), body_(scan, outer), rank_(scan.states[0].fact.rank()) {}

  std::optional<BodyPattern> run() {
    pattern_.sizes.push_back(scan_.steps);
    for (const Scan::State& state : scan_.states) define(state.current, state.fact);
    pattern_.nodes += "inputs ";
    for (const Scan::ScannedTensor& input : scan_.inputs) {
      define(input.step, input.fact);
      is_possible_ &= input.axis == 0 && input.backward == scan_.inputs[0].backward;
    }
    for (const NodeProto& node : scan_.body) add(node);
    pattern_.nodes += "results ";
    for (const Scan::State& state : scan_.states) add_result(state.next, state.fact);
    for (const Scan::ScannedTensor& output : scan_.outputs) add_result(output.step, output.fact);
    is_possible_ &= rank_ >= 2 && std::ranges::count(pattern_.sizes, kUnknown) == 0;
    return is_possible_ ? std::optional(pattern_) : std::nullopt;
  }

 private:
  bool varies(const std::string& name) const { return numbers_.contains(name); }

  void add_fact(const Fact& fact) {
    is_possible_ &= fact.shape && fact.rank() <= rank_ && !fact.runtimes_disagree_on_shape() &&
                    (fact.type == Type::float32 || fact.type == Type::boolean);
    pattern_.nodes += fmt::format("{}[{}] ", name_of(fact.type), fact.rank());
    std::ranges::copy(fact.shape.value_or(Sizes()), std::back_inserter(pattern_.sizes));
  }

  /// With equal ranks, the new axis lines up in every broadcast.
  void define(const std::string& name, const Fact& fact) {
    is_possible_ &= fact.rank() == rank_ && numbers_.emplace(name, numbers_.size()).second;
    add_fact(fact);
  }

  void add_result(const std::string& name, const Fact& fact) {
    is_possible_ &= varies(name) && fact.rank() == rank_;
    add_operand(name);
  }

  void add_operand(const std::string& name) {
    if (varies(name)) {
      pattern_.nodes += fmt::format("#{} ", numbers_.at(name));
    } else {
      add_fact(body_.fact(name));
    }
  }

  bool can_stack(const NodeProto& node) {
    const auto varies = [&](const std::string& name) { return this->varies(name); };
    if (const std::optional<Product> product = read_product(node)) {
      return varies(product->rows) && !varies(product->matrix) && body_.fact(product->matrix).rank() == 2;
    }
    if (is_op(node, "Concat")) return std::ranges::all_of(node.input(), varies);
    if (is_any_op(node, {"Clip", "PRelu", "Split"})) {
      return varies(input_of(node, 0)) && std::ranges::count_if(node.input(), varies) == 1;
    }
    const bool is_pointwise = traits_of(node).elements == Elements::pointwise || is_any_op(node, {"Cast", "Identity"});
    return is_pointwise && std::ranges::any_of(node.input(), varies);
  }

  void add(const NodeProto& node) {
    is_possible_ = is_possible_ && can_stack(node);
    if (!is_possible_) return;
    pattern_.nodes += operation_of(node);
    for (int at = 0; at < node.input_size(); ++at) {
      const std::string& name = node.input(at);
      // These operands cannot differ along an axis.
      const bool must_be_shared = name.empty() || (at > 0 && is_op(node, "Clip"));
      if (must_be_shared) pattern_.nodes += fmt::format("{}:{} ", name.size(), name);
      if (!must_be_shared && (at == 0 || !is_op(node, "Split"))) add_operand(name);
    }
    for (const std::string& output : node.output()) define(output, body_.fact(output));
    is_possible_ &= !is_op(node, "Split") || input_of(node, 1).empty() || body_.constant(node.input(1));
  }

  const Scan& scan_;
  Body body_;
  int64_t rank_;
  std::unordered_map<std::string, size_t> numbers_;  // Each value that the body defines has one.
  BodyPattern pattern_;
  bool is_possible_ = true;
};

}  // namespace

bool operator<(const BodyPattern& a, const BodyPattern& b) {
  return a.nodes != b.nodes ? a.nodes < b.nodes : std::ranges::lexicographical_compare(a.sizes, b.sizes, Size::Order());
}

std::optional<BodyPattern> pattern_of(Scan& scan, NodeFactory& outer) {
  return scan.states.empty() ? std::nullopt : PatternReader(scan, outer).run();
}

}  // namespace scanify
