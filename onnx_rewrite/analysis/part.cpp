#include "onnx_rewrite/analysis/part.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

constexpr size_t kLongestHistory = 24;

bool is_same_size(const Size& a, const Size& b) { return a == b && a != kUnknown; }

/// Whether the indices are `length` - 1 down to 0.
bool count_down_from(const Size& length, const std::string& indices, Scope& scope) {
  if (const std::optional<Tensor> list = scope.constant(indices)) {
    return list->rank() == 1 && list->size() == length &&
           to_ints(list->slice(0, list->size() - 1, list->size(), -1)) == first_numbers(list->size());
  }
  const NodeProto* node = scope.producer(indices);
  if (node == nullptr || !is_op(*node, "Sub") || scope.fact(indices).rank() != 1) return false;
  return is_same_size(length_of_count(input_of(*node, 1), scope).value_or(kUnknown), length) &&
         is_same_size(scope.fact(input_of(*node, 0)).only_element(), length - 1) &&
         !scope.rests_on_a_shared_name(length);
}

/// Takes a part of a node's output one step back. Each rule rewrites the axes, and returns whether it applies.
class StepBack {
 public:
  StepBack(const Part& part, const NodeProto& node, Scope& scope)
      : node_(node), scope_(scope), output_(part.name), source_(input_of(node, 0)), axes_(part.axes) {}

  std::optional<Part> run() {
    const Fact before = scope_.fact(source_);
    const Fact after = scope_.fact(output_);
    if (!before.shape || !after.shape || before.runtimes_disagree_on_shape() || after.runtimes_disagree_on_shape()) {
      return std::nullopt;
    }
    before_ = *before.shape;
    after_ = *after.shape;
    return apply_rule() ? part_of(source_, axes_, scope_) : std::nullopt;
  }

 private:
  bool apply_rule() {
    if (only_reshapes(node_)) return !hides_sizes(node_, scope_) && reshape();
    if (is_op(node_, "Transpose")) return transpose();
    if (is_any_op(node_, {"Expand", "Tile"})) return repeat();
    if (is_op(node_, "Slice")) return slice();
    const int64_t rank = std::ssize(before_);
    const int64_t given = int_attribute(node_, "axis", 0);
    if (given < -rank || given >= rank) return false;
    const int64_t axis = checked_axis(given, rank);
    if (is_op(node_, "Gather")) return gather(axis);
    if (before_.size() != after_.size()) return false;
    return is_op(node_, "Split") ? split(axis) : is_op(node_, "Concat") && concat(axis);
  }

  /// Follows only a node that adds or drops axes of size 1.
  bool reshape() {
    std::vector<Part::Axis> axes(before_.size());
    size_t next = 0;
    const auto skip_ones = [&] {
      while (next < after_.size() && after_[next] == 1) ++next;
    };
    for (size_t axis = 0; axis < before_.size(); ++axis) {
      if (before_[axis] == 1) continue;
      skip_ones();
      if (next == after_.size() || !is_same_size(before_[axis], after_[next])) return false;
      axes[axis] = axes_[next++];
    }
    skip_ones();
    axes_ = axes;
    return next == after_.size();
  }

  bool transpose() {
    const Ints order = permutation_of(node_, std::ssize(before_));
    if (!std::ranges::is_permutation(order, first_numbers(std::ssize(axes_)))) return false;
    const std::vector<Part::Axis> axes = axes_;
    for (size_t axis = 0; axis < order.size(); ++axis) axes_[order[axis]] = axes[axis];
    return true;
  }

  bool repeat() {
    if (before_.size() > after_.size()) return false;
    axes_.erase(axes_.begin(), axes_.end() - std::ssize(before_));
    return std::equal(before_.rbegin(), before_.rend(), after_.rbegin(),
                      [](const Size& before, const Size& after) { return before == 1 || is_same_size(before, after); });
  }

  bool slice() {
    const std::vector<AxisSlice> slices = read_slice(node_, scope_);
    const int64_t rank = std::ssize(before_);
    const auto undo = [&](const AxisSlice& slice) {
      const int64_t given = slice.axis.if_known().value_or(rank);
      if (given < -rank || given >= rank || slice.runtimes_disagree()) return false;
      const int64_t axis = checked_axis(given, rank);
      if (slice.takes_all(before_[axis])) return !scope_.rests_on_a_shared_name(slice.end);
      if (slice.reverses_all()) return reverse(axis);
      const std::optional<AxisSlice::Range> range = slice.range(before_[axis]);
      if (range && range->step == -1 && range->count == before_[axis]) return reverse(axis);
      return range && range->step == 1 && shift(axis, range->first);
    };
    return !slices.empty() && before_.size() == after_.size() && std::ranges::all_of(slices, undo);
  }

  bool gather(int64_t axis) {
    const std::string& indices = input_of(node_, 1);
    if (count_down_from(before_[axis], indices, scope_)) return reverse(axis);
    const Fact fact = scope_.fact(indices);
    const int64_t place = fact.only_element().if_known().value_or(-1);
    if (place < 0 || fact.rank() > 1) return false;
    if (fact.rank() == 0) axes_.emplace(axes_.begin() + axis);
    axes_[axis] = {.start = place};
    return true;
  }

  bool split(int64_t axis) {
    Size offset = 0;
    for (int at = 0; node_.output(at) != output_; ++at) offset = offset + scope_.fact(node_.output(at)).dim(axis);
    return is_known(offset) && shift(axis, offset.number());
  }

  /// Follows a part only if it lies within one operand.
  bool concat(int64_t axis) {
    if (!shift(axis, 0)) return false;
    Part::Axis& taken = axes_[axis];
    for (const std::string& operand : node_.input()) {
      const Size size = scope_.fact(operand).dim(axis);
      if (!is_known(size)) return false;
      source_ = operand;
      if (taken.start < size.number()) return taken.start + taken.count.value_or(1) <= size.number();
      taken.start -= size.number();
    }
    return false;
  }

  bool shift(int64_t axis, int64_t offset) {
    Part::Axis& taken = axes_[axis];
    taken.start += offset;
    if (taken.direction == Part::kOnePlace) return true;
    if (!taken.count) taken.count = after_[axis].if_known();
    return taken.count.has_value();
  }

  bool reverse(int64_t axis) {
    Part::Axis& taken = axes_[axis];
    taken.is_reversed = !taken.is_reversed;
    return before_[axis] == 1 || (taken.direction != Part::kOnePlace && !taken.count);
  }

  const NodeProto& node_;
  Scope& scope_;
  std::string output_;
  std::string source_;
  std::vector<Part::Axis> axes_;
  Sizes before_;
  Sizes after_;
};

}  // namespace

bool Part::runs_in(int direction) const { return std::ranges::count(axes, direction, &Axis::direction) > 0; }

bool Part::is_reversed_in(int direction) const {
  return std::ranges::any_of(axes, [&](const Axis& axis) { return axis.direction == direction && axis.is_reversed; });
}

Part Part::reversed_in(int direction) const {
  Part part = *this;
  for (Axis& axis : part.axes) axis.is_reversed = axis.is_reversed != (axis.direction == direction);
  return part;
}

std::optional<Part> part_of(const std::string& name, std::vector<Part::Axis> axes, Scope& scope) {
  const Fact fact = scope.fact(name);
  if (fact.rank() != std::ssize(axes)) return std::nullopt;
  for (int64_t at = 0; at < fact.rank(); ++at) {
    Part::Axis& axis = axes[at];
    if (fact.dim(at) == 1) axis = {};
    if (axis.count == 1) axis = {.start = axis.start};
    if (axis.start == 0 && axis.count == fact.dim(at).if_known()) axis.count.reset();
  }
  return Part{name, std::move(axes)};
}

std::optional<Part> whole_of(const std::string& name, Scope& scope) {
  std::vector<Part::Axis> axes;
  for (const int64_t axis : first_numbers(scope.fact(name).rank())) axes.push_back({static_cast<int>(axis)});
  return part_of(name, axes, scope);
}

std::optional<Part> broadcast_part(const std::string& operand, const std::vector<Part::Axis>& axes, Scope& scope) {
  const Fact fact = scope.fact(operand);
  if (fact.rank() < 0 || fact.rank() > std::ssize(axes)) return std::nullopt;
  std::optional<Part> part = part_of(operand, {axes.end() - fact.rank(), axes.end()}, scope);
  for (int64_t at = 0; part && at < fact.rank(); ++at) {
    // A dynamic dimension may turn out to be 1, and then has no other place.
    const Part::Axis& axis = part->axes[at];
    if (!is_known(fact.dim(at)) && (axis.start > 0 || axis.count)) return std::nullopt;
  }
  return part;
}

std::optional<Part> moved_from(const Part& part, Scope& scope) {
  const NodeProto* node = scope.producer(part.name);
  const bool moves = node != nullptr && (only_moves_elements(*node) || is_op(*node, "Concat"));
  return moves ? StepBack(part, *node, scope).run() : std::nullopt;
}

std::vector<Part> history_of(const Part& part, Scope& scope) {
  std::vector<Part> history{part};
  while (history.size() < kLongestHistory) {
    std::optional<Part> earlier = moved_from(history.back(), scope);
    if (!earlier) break;
    history.push_back(std::move(*earlier));
  }
  return history;
}

std::optional<Size> length_of_count(const std::string& name, Scope& scope) {
  const Fact fact = scope.fact(name);
  const auto length_if = [](bool counts, const Fact& list) {
    return counts ? std::optional(list.dim(0)) : std::nullopt;
  };
  if (fact.rank() != 1 || is_floating(fact.type)) return std::nullopt;
  if (const std::optional<Tensor> list = scope.constant(name)) {
    return length_if(to_ints(*list) == first_numbers(list->size()), fact);
  }
  const NodeProto* node = scope.producer(name);
  if (node != nullptr && is_op(*node, "Range")) {
    const auto operand = [&](int index) { return scope.fact(input_of(*node, index)).only_element(); };
    return length_if(operand(0) == 0 && operand(2) == 1, fact);
  }
  // Before opset 11 there is no Range, and the numbers are Squeeze(NonZero(ones)).
  for (const char* op_type : {"Squeeze", "NonZero"}) {
    if (node == nullptr || !is_op(*node, op_type)) return std::nullopt;
    node = scope.producer(input_of(*node, 0));
  }
  if (node == nullptr || !is_op(*node, "Expand")) return std::nullopt;
  const Fact ones = scope.fact(output_of(*node, 0));
  const std::optional<Tensor> fill = scope.constant(input_of(*node, 0));
  return length_if(ones.rank() == 1 && fill && fill->size() == 1 && !all_zero(*fill), ones);
}

}  // namespace onnx_rewrite
