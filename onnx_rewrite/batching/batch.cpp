#include "onnx_rewrite/batching/batch.hpp"

#include <algorithm>
#include <ranges>

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/batching/rules.hpp"
#include "onnx_rewrite/graph/operators.hpp"

namespace onnx_rewrite {
namespace {

/// Whether this operand may have size 1 where the others have more.
bool broadcasts(const NodeProto& node, int operand) {
  if (is_op(node, "Gemm")) return operand == 2;
  return traits_of(node).elements == Elements::pointwise ||
         is_any_op(node, {"LayerNormalization", "MatMul", "MatMulInteger", "RMSNormalization"});
}

/// The other operands of these are broadcast to the first, and never the first to them.
bool has_the_shape_of_its_data(const NodeProto& node) {
  return is_any_op(node, {"Clip", "LayerNormalization", "PRelu", "RMSNormalization"});
}

/// Folds the rows into an axis along which the node computes each place by itself, and runs the node as it is.
BatchingResult run_along(const BatchedNode& op, int operand, int64_t axis) {
  const std::optional<AxisLink> link = link_of(op.node, op.scope, operand, axis);
  if (!link) return std::nullopt;
  const Size& size = op.operands[operand].shape[axis];
  Values inputs;
  for (int at = 0; at < op.node.input_size(); ++at) {
    const Rows& rows = op.operands[at];
    const std::optional<int64_t> linked = rows.value ? link->inputs[at] : std::nullopt;
    const Size own = linked ? op.input(at).dim(*linked) : kUnknown;
    if (rows.is_shared() && (!linked || (own == 1 && broadcasts(op.node, at)))) {
      inputs.push_back(rows.value);
    } else if (linked && own == size) {
      inputs.push_back(op.batch.laid_out(rows, RowLayout::folded(*linked)));
    } else {
      return std::nullopt;
    }
  }
  std::vector<RowLayout> layouts;
  for (const int64_t output : link->outputs) layouts.push_back(RowLayout::folded(output));
  return op.run(inputs, layouts);
}

BatchingResult run_along_any(const BatchedNode& op, int operand, const Ints& axes) {
  for (const int64_t axis : axes) {
    if (BatchingResult results = run_along(op, operand, axis)) return results;
  }
  return std::nullopt;
}

/// Shape and Size measure one row, so their result is shared.
RowsList measure_one_row(const BatchedNode& op) {
  NodeFactory& f = op.f();
  const Rows& rows = op.operands[0];
  const bool is_in_a_unit_axis = rows.layout.is_folded() && rows.shape[rows.layout.axis] == 1;
  const Value all = is_in_a_unit_axis ? rows.value : op.batch.stacked(rows);
  Values sizes{f.ints({})};
  for (int64_t axis = 0; axis < rows.rank(); ++axis) {
    const Size& size = rows.shape[axis];
    sizes.push_back(is_known(size) ? f.ints({size.number()}) : f.size(all, axis + (is_in_a_unit_axis ? 0 : 1)));
  }
  const Value shape = f.concat(sizes, 0);
  if (is_op(op.node, "Size")) return {{f.reduce("ReduceProd", shape, {0}, false)}};
  if (op.node.attribute().empty()) return {{shape}};
  return {{f.slice(shape, 0, int_attribute(op.node, "start", 0), int_attribute(op.node, "end", rows.rank()))}};
}

/// Tries the ways that move no element first.
BatchingResult first_rule_that_applies(const BatchedNode& op) {
  if (is_any_op(op.node, {"Shape", "Size"})) return measure_one_row(op);
  if (only_reshapes(op.node)) return reshape_rows(op);
  if (has_the_shape_of_its_data(op.node) && op.operands[0].is_shared()) return std::nullopt;
  if (BatchingResult results = op.batch.widens_images ? run_on_a_wider_image(op) : std::nullopt) return results;
  const int operand = op.leader();
  const Rows& leader = op.operands[operand];
  Ints cheap_axes = op.batch.prefers_unit_axes ? leader.nearby_unit_axes() : Ints();
  if (leader.layout.is_folded()) cheap_axes.insert(cheap_axes.begin(), leader.layout.axis);
  if (BatchingResult results = run_along_any(op, operand, cheap_axes)) return results;
  if (BatchingResult results = run_on_one_more_axis(op)) return results;
  return run_along_any(op, operand, first_numbers(leader.rank()));
}

}  // namespace

bool BatchedNode::shares_from(size_t first) const {
  return std::ranges::all_of(operands | std::views::drop(first), &Rows::is_shared);
}

int BatchedNode::leader() const {
  const auto weight = [](const Rows& rows) {
    return rows.is_shared() ? -1 : product_of(rows.shape).if_known().value_or(0);
  };
  return static_cast<int>(std::ranges::max_element(operands, {}, weight) - operands.begin());
}

Values BatchedNode::values() const {
  Values all;
  for (const Rows& rows : operands) all.push_back(rows.value);
  return all;
}

RowsList BatchedNode::run(const Values& inputs, const std::vector<RowLayout>& layouts,
                          const Attributes& attributes) const {
  NodeProto changed = node;
  for (const AttributeProto& attribute : attributes) set_attribute(changed, attribute);
  RowsList results;
  for (const Value& output : f().copy(changed, inputs)) {
    const size_t at = results.size();
    results.push_back(output ? Rows{output, layouts[layouts.size() > 1 ? at : 0], result_shape(static_cast<int>(at))}
                             : Rows());
  }
  return results;
}

OrDeclined<RowsList> Batch::apply(const NodeView& op, RowsList operands) const {
  for (int at = 0; at < op.node.input_size(); ++at) {
    const std::optional<Sizes> shape = op.input(at).shape;
    if (!shape && operands[at].value) return decline("the rank of {} is unknown", quote(op.node.input(at)));
    if (operands[at].is_shared()) operands[at].shape = shape.value_or(Sizes());
  }
  for (int at = 0; at < op.node.output_size(); ++at) {
    const std::string& name = op.node.output(at);
    if (!name.empty() && !op.result(at).shape) return decline("the rank of {} is unknown", quote(name));
  }
  try {
    if (BatchingResult results = first_rule_that_applies({op, *this, std::move(operands)})) return *std::move(results);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a node that is invalid or not known has no rule
  }
  return decline("there is no way to compute it for many rows at once that keeps the rows apart");
}

}  // namespace onnx_rewrite
