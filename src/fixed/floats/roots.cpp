#include <cmath>

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/reduce.hpp"
#include "src/fixed/floats/floats.hpp"
#include "src/fixed/format.hpp"
#include "src/fixed/operands.hpp"

namespace scanify::fixed {
namespace {

/// This bounds the work for one root.
constexpr int kMostNodesUnderARoot = 64;

/// Moves a square root up through the nodes that compute its operand, until it meets the squares.
class RootFinder {
 public:
  RootFinder(NodeFactory& f, bool has_reduce_max) : f_(f), has_reduce_max_(has_reduce_max) {}

  bool has_met_a_square() const { return has_met_a_square_; }

  /// It is absent unless the value is made of squares, powers and constants that are not negative.
  Value root_of(const std::string& name) {
    if (const std::optional<Tensor> constant = f_.scope().constant(name)) return root_of_constant(*constant);
    const NodeProto* node = f_.scope().producer(name);
    if (node == nullptr || node->output_size() != 1 || ++visited_ > kMostNodesUnderARoot) return {};
    if (const Value root = root_of_power(*node)) return root;
    if (is_any_op(*node, {"ReduceMean", "ReduceSum"})) return root_of_reduction(*node);
    if (is_op(*node, "Add")) {
      const Value a = root_of(input_of(*node, 0));
      const Value b = root_of(input_of(*node, 1));
      return a && b ? hypotenuse(a, b) : Value();
    }
    // A root passes through these, since it keeps the order of numbers, and their products.
    const bool takes_all = is_any_op(*node, {"Clip", "Div", "Max", "Min", "Mul"});
    if (!takes_all && (!only_moves_elements(*node) || traits_of(*node).elements == Elements::converted)) return {};
    Values operands;
    for (const std::string& operand : node->input()) {
      const bool is_rooted = !operand.empty() && (takes_all || operands.empty());
      if (!operands.emplace_back(is_rooted ? root_of(operand) : f_.value(operand)) && is_rooted) return {};
    }
    return f_.op(node->op_type(), operands, {node->attribute().begin(), node->attribute().end()});
  }

 private:
  Value number(double value) { return f_.number(Type::float32, value); }
  /// Zero is divided by this, where both parts of a ratio would be zero.
  Value above_zero(const Value& value) { return f_.op("Max", {value, number(kLeastDivisor)}); }

  Value root_of_constant(const Tensor& constant) {
    if (Range::of(constant).low < 0) return {};
    std::vector<double> values = to_reals(constant);
    for (double& value : values) value = std::sqrt(value);
    return f_.constant(real_tensor(Type::float32, values, constant.shape()), "root");
  }

  Value root_of_power(const NodeProto& node) {
    Scope& scope = f_.scope();
    if (is_op(node, "Exp")) return f_.op("Exp", {f_.value(input_of(node, 0)) * number(0.5)});
    // A constant of a higher rank would change the shape.
    const bool is_a_power =
        is_op(node, "Pow") && scope.fact(input_of(node, 0)).type == scope.fact(input_of(node, 1)).type;
    const auto keeps_rank_of = [&](int operand) {
      return scope.fact(node.output(0)).rank() == scope.fact(node.input(operand)).rank();
    };
    if (const double base = is_a_power ? number_in(node.input(0), scope).value_or(0) : 0;
        base > 0 && keeps_rank_of(1)) {
      return f_.op("Exp", {f_.value(node.input(1)) * number(std::log(base) / 2)});
    }
    const bool is_a_square = (is_op(node, "Mul") && input_of(node, 0) == input_of(node, 1)) ||
                             (is_op(node, "Pow") && number_in(input_of(node, 1), scope) == 2 && keeps_rank_of(0));
    has_met_a_square_ = has_met_a_square_ || is_a_square;
    return is_a_square ? f_.op("Abs", {f_.value(node.input(0))}) : Value();
  }

  /// sqrt(a*a + b*b) is m * sqrt(1 + r*r), where m is the larger of the two, and r is the smaller over m.
  Value hypotenuse(const Value& a, const Value& b) {
    const Value larger = f_.op("Max", {a, b});
    const Value smaller = f_.op("Min", {a, b});
    const Value ratio = smaller / above_zero(larger);
    return larger * f_.op("Sqrt", {(ratio * ratio) + number(1)});
  }

  /// sqrt(sum(x*x)) is d * sqrt(sum((x/d) * (x/d))) for any d above zero. The largest x is best, and their mean serves.
  Value root_of_reduction(const NodeProto& node) {
    const std::optional<Ints> axes = reduced_axes(node, f_.scope());
    const Value x = axes && !axes->empty() ? root_of(input_of(node, 0)) : Value();
    if (!axes || !x) return {};
    const bool keeps_axes = int_attribute(node, "keepdims", 1) != 0;
    const Value size = f_.reduce(has_reduce_max_ ? "ReduceMax" : "ReduceMean", x, *axes);
    const Value divisor = above_zero(size);
    const Value ratio = x / divisor;
    Value root = size * f_.op("Sqrt", {f_.reduce(node.op_type(), ratio * ratio, *axes)});
    for (auto axis = axes->rbegin(); !keeps_axes && axis != axes->rend(); ++axis) root = f_.squeeze(root, *axis);
    return root;
  }

  NodeFactory& f_;
  bool has_reduce_max_;
  int visited_ = 0;
  bool has_met_a_square_ = false;
};

Value without_squares(const NodeView& op, bool has_reduce_max, NodeFactory& f) {
  const NodeProto& node = op.node;
  const double exponent = is_op(node, "Pow") ? number_in(input_of(node, 1), op.scope).value_or(1) : 1;
  if (std::abs(exponent) >= 1 && !is_any_op(node, {"Log", "Sqrt"})) return {};
  if (op.constant(0) || op.input(0).rank() != op.result().rank()) return {};
  RootFinder finder(f, has_reduce_max);
  Value root = finder.root_of(node.input(0));
  if (!root || is_op(node, "Sqrt") || exponent == 0.5) return root;
  if (!finder.has_met_a_square()) return {};
  if (is_op(node, "Log")) return f.op("Log", {root}) * f.number(Type::float32, 2);
  return f.op("Pow", {root, f.number(Type::float32, 2 * exponent)});
}

}  // namespace

void avoid_squares_under_roots(Editor& editor, bool has_reduce_max) {
  rewrite_activations(editor, [&](const Site& site, NodeFactory& f) {
    return without_squares({site.node, site.graph}, has_reduce_max, f);
  });
}

}  // namespace scanify::fixed
