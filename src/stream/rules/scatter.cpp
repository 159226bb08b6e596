// A ScatterND that writes each step into itself. TorchScript exports `x[..., :2] = y` so, with every index spelled out.
#include <algorithm>

#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// Indices whose time coordinate is the number of their own step, and whose others are the same at each step.
struct OwnSteps {
  int64_t axis;        // Of the indices and the updates.
  int64_t coordinate;  // The axis of the data.
  Value first_step;
};

/// Whether each element is the number of its step.
bool counts_steps(std::string name, Flow& flow) {
  const Size length = flow.lengths.whole_size(*flow.sequence(name));
  while (flow.sequence(name) != nullptr && flow.lengths.whole_size(*flow.sequence(name)) == length) {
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

std::optional<OwnSteps> computed_own_steps(Visit& it, const Sequence& indices) {
  const NodeProto* joined = it.flow.whole.producer(it.node.input(1));
  if (joined == nullptr || !is_op(*joined, "Concat") || it.fact(1).dim(-1) != joined->input_size() ||
      checked_axis(int_attribute(*joined, "axis", 0), it.fact(1).rank()) != it.fact(1).rank() - 1) {
    return std::nullopt;
  }
  const auto changes = [&](const std::string& name) {
    return it.flow.sequence(name) == nullptr || !it.flow.sequence(name)->repeats || it.flow.fact(name).dim(-1) != 1;
  };
  const auto time = std::ranges::find_if(joined->input(), changes);
  if (std::ranges::count_if(joined->input(), changes) != 1 || it.flow.sequence(*time) == nullptr ||
      !counts_steps(*time, it.flow)) {
    return std::nullopt;
  }
  Values first_step;
  for (const std::string& name : joined->input()) {
    const Sequence& part = *it.flow.sequence(name);
    first_step.push_back(name == *time ? it.lengths.expanded(it.f.ints({0}), it.lengths.shape_with(part, 1))
                                       : it.f.slice(it.f.value(part.piece), part.axis, 0, 1));
  }
  return OwnSteps{indices.axis, time - joined->input().begin(), it.f.concat(first_step, -1)};
}

std::optional<OwnSteps> frozen_own_steps(Visit& it, const Tensor& indices) {
  const int64_t last = indices.rank() - 1;
  for (int64_t axis = 0; axis < last && indices.size() > 0; ++axis) {
    std::vector<std::optional<int64_t>> growths;
    for (int64_t at = 0; at < indices.shape()[last]; ++at) {
      growths.push_back(growth_along(indices.slice(last, at, 1), axis));
    }
    const int64_t coordinate = std::ranges::find(growths, 1) - growths.begin();
    const bool is_time = (it.sequence(0) != nullptr && it.sequence(0)->axis == coordinate) ||
                         (it.sequence(2) != nullptr && it.sequence(2)->axis == axis);
    if (is_time && coordinate < std::ssize(growths) && std::ranges::count(growths, 0) + 1 == std::ssize(growths) &&
        it.traced_size(0, coordinate) == indices.shape()[axis] &&
        all_zero(indices.slice(last, coordinate, 1).slice(axis, 0, 1))) {
      return OwnSteps{axis, coordinate, it.f.constant(indices.slice(axis, 0, 1), "indices")};
    }
  }
  return std::nullopt;
}

}  // namespace

bool scatter(Visit& it) {
  if (it.sequence(0) == nullptr && it.sequence(2) == nullptr) return false;
  const Sequence* indices = it.sequence(1);
  const std::optional<Tensor> constant = it.flow.whole.constant(input_of(it.node, 1));
  std::optional<OwnSteps> own = indices != nullptr ? computed_own_steps(it, *indices) : std::nullopt;
  if (constant) own = frozen_own_steps(it, *constant);
  if (!own) return false;

  const Sequences operands = in_step(it, {own->coordinate, std::nullopt, own->axis});
  const bool covers_all_steps =
      operands.size() == 2 &&
      (indices == nullptr || it.lengths.whole_size(*indices) == it.lengths.whole_size(operands.at(0)));
  if (!covers_all_steps) return false;
  Sequence result = operands.at(0);
  require_plain_axis(result);
  NodeFactory& f = it.f;
  Ints is_time(checked_steps(it.fact(1).dim(-1)), 0);
  is_time[own->coordinate] = 1;
  Ints along_time(it.fact(1).rank(), 1);
  along_time[own->axis] = -1;
  const auto scattered = [&](std::map<int, Value> values, const Size& steps) {
    const Value numbers = f.op("Reshape", {f.count_to(it.lengths.measured(steps)), f.ints(along_time)});
    values[1] = own->first_step + (numbers * f.ints(is_time));
    return it.run(it.node, values)[0].name;
  };
  result.piece = scattered(pieces_of(it, operands), it.lengths.piece_steps(result));
  if (result.lead > 0) result.past = scattered(pasts_of(it, operands), result.lead);
  result.repeats = false;
  it.give(0, result);
  return true;
}

}  // namespace scanify::stream
