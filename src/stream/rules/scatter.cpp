// A ScatterND that writes each step into itself. TorchScript exports `x[..., :2] = y` so, with every index spelled out.
#include <algorithm>

#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// Indices whose time coordinate is the number of their own step, and whose others are the same at each step.
struct OwnSteps {
  int64_t axis;        // This is the time axis of the indices and the updates.
  int64_t coordinate;  // The axis of the data.
  Value first_step;
};

/// Whether each element is the number of its step.
bool counts_steps(std::string name, Flow& flow) {
  const Size length = flow.sequence(name)->whole_size();
  while (flow.sequence(name) != nullptr && flow.sequence(name)->whole_size() == length) {
    const NodeProto* node = flow.whole.producer(name);
    if (node == nullptr) return false;
    if (is_op(*node, "Range")) {
      return flow.fact(node->input(0)).only_element() == 0 && flow.fact(node->input(2)).only_element() == 1;
    }
    if (!only_reshapes(*node) && !is_op(*node, "Expand")) return false;
    name = node->input(0);
  }
  return false;
}

std::optional<OwnSteps> computed_own_steps(StreamedNode& op, const Sequence& indices) {
  const NodeProto* joined = op.flow.whole.producer(op.node.input(1));
  if (joined == nullptr || !is_op(*joined, "Concat") || op.fact(1).dim(-1) != joined->input_size() ||
      checked_axis(int_attribute(*joined, "axis", 0), op.fact(1).rank()) != op.fact(1).rank() - 1) {
    return std::nullopt;
  }
  const auto changes = [&](const std::string& name) {
    return op.flow.sequence(name) == nullptr || !op.flow.sequence(name)->repeats || op.flow.fact(name).dim(-1) != 1;
  };
  const auto time = std::ranges::find_if(joined->input(), changes);
  if (std::ranges::count_if(joined->input(), changes) != 1 || op.flow.sequence(*time) == nullptr ||
      !counts_steps(*time, op.flow)) {
    return std::nullopt;
  }
  Values first_step;
  for (const std::string& name : joined->input()) {
    const Sequence& part = *op.flow.sequence(name);
    first_step.push_back(name == *time ? op.lengths.expanded(op.f.ints({0}), op.lengths.shape_with(part, 1))
                                       : op.f.slice(op.f.value(part.chunk), part.axis, 0, 1));
  }
  return OwnSteps{indices.axis, time - joined->input().begin(), op.f.concat(first_step, -1)};
}

/// The indices are `steps * direction + first`, where `direction` is 1 for one coordinate and 0 for the others.
std::optional<OwnSteps> added_own_steps(StreamedNode& op, const Sequence& indices) {
  Scope& scope = op.flow.whole;
  const NodeProto* sum = scope.producer(op.node.input(1));
  const NodeProto* product = sum != nullptr && is_op(*sum, "Add") ? scope.producer(sum->input(0)) : nullptr;
  if (product == nullptr || !is_op(*product, "Mul") || op.flow.sequence(product->input(0)) == nullptr) {
    return std::nullopt;
  }
  const std::optional<Tensor> first = scope.constant(sum->input(1));
  const Ints direction = scope.fact(product->input(1)).fixed_content().value_or(Ints());
  const int64_t coordinate = std::ranges::find(direction, 1) - direction.begin();
  const bool has_that_form =
      first && first->rank() == op.fact(1).rank() && first->shape().back() == std::ssize(direction) &&
      scope.fact(product->input(1)).rank() == 1 && indices.axis + 1 < first->rank() &&
      coordinate < std::ssize(direction) && std::ranges::count(direction, 0) + 1 == std::ssize(direction);
  if (!has_that_form || !counts_steps(product->input(0), op.flow) ||
      !all_zero(first->slice(first->rank() - 1, coordinate, 1))) {
    return std::nullopt;
  }
  return OwnSteps{indices.axis, coordinate, op.f.constant(*first, "indices")};
}

}  // namespace

bool scatter(StreamedNode& op) {
  if (op.sequence(0) == nullptr && op.sequence(2) == nullptr) return false;
  const Sequence* indices = op.sequence(1);
  if (indices == nullptr) return false;
  std::optional<OwnSteps> own = computed_own_steps(op, *indices);
  if (!own) own = added_own_steps(op, *indices);
  if (!own) return false;

  const Sequences operands = in_step(op, {own->coordinate, std::nullopt, own->axis});
  const bool covers_all_steps = operands.size() == 2 && has_size(op, *indices, operands.at(0).whole_size());
  if (!covers_all_steps) return false;
  Sequence result = operands.at(0);
  require_plain_axis(result);
  NodeFactory& f = op.f;
  Ints is_time(checked_steps(op.fact(1).dim(-1)), 0);
  is_time[own->coordinate] = 1;
  Ints along_time(op.fact(1).rank(), 1);
  along_time[own->axis] = -1;
  const auto scattered = [&](std::map<int, Value> values, const Size& steps) {
    const Value numbers = f.op("Reshape", {f.count_to(op.lengths.measured(steps)), f.ints(along_time)});
    values[1] = own->first_step + (numbers * f.ints(is_time));
    return op.run(op.node, values)[0].name;
  };
  result.chunk = scattered(chunks_of(op, operands), op.lengths.chunk_steps(result));
  if (result.lead > 0) result.prefix = scattered(prefixes_of(op, operands), result.lead);
  result.repeats = false;
  result.is_finite = result.is_finite && operands.at(2).is_finite;
  op.give(0, result);
  return true;
}

}  // namespace scanify::stream
