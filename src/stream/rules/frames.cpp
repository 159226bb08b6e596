// Nodes that cut a sequence into frames, which may overlap.
#include <algorithm>

#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/loop/counters.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// The indices of a Gather that takes frames, as PyTorch's `unfold` does.
struct Frames {
  Tensor first;  // Those of the first frame.
  int64_t axis;  // Along which the frames follow each other.
  int64_t stride;
};

Tensor sum_of_indices(const Tensor& a, const Tensor& b) {
  const Shape shape = broadcast_shape(a.shape(), b.shape());
  if (element_count(shape) > kMaxSteps) fail("its frames have more than {} elements", kMaxSteps);
  Ints sums = to_ints(a.broadcast(shape));
  std::ranges::transform(sums, to_ints(b.broadcast(shape)), sums.begin(),
                         [](int64_t x, int64_t y) { return checked_steps(x) + checked_steps(y); });
  return int_tensor(sums, shape);
}

/// From a Range, through at most `depth` nodes that add a constant or change the shape.
std::optional<Frames> computed_frames(const std::string& name, Flow& flow, int depth = 8) {
  const Sequence* sequence = flow.sequence(name);
  const NodeProto* node = flow.whole.producer(name);
  if (sequence == nullptr || node == nullptr || sequence->is_folded() || depth == 0) return std::nullopt;
  if (is_op(*node, "Range")) {
    return Frames{int_list({checked_steps(whole_number(node->input(0), flow.whole))}), 0,
                  checked_steps(whole_number(node->input(2), flow.whole))};
  }
  const int side = flow.sequence(input_of(*node, 0)) != nullptr ? 0 : 1;
  std::optional<Frames> frames = computed_frames(input_of(*node, side), flow, depth - 1);
  const std::optional<Shape> shape = numbers_in(flow.lengths.shape_with(*sequence, 1));
  if (!frames || !shape || flow.sequence(node->input(side))->rate != sequence->rate) return std::nullopt;
  frames->axis = sequence->axis;
  const std::optional<Tensor> other = flow.whole.constant(input_of(*node, 1 - side));
  if (is_op(*node, "Add") && other) {
    frames->first = sum_of_indices(frames->first, *other);
  } else if (is_op(*node, "Transpose")) {
    frames->first = frames->first.transposed(permutation_of(*node, frames->first.rank()));
  } else if (only_reshapes(*node)) {
    frames->first = frames->first.reshaped(*shape);
  } else {
    return std::nullopt;
  }
  return frames->first.shape() == shape ? frames : std::nullopt;
}

/// In a model of a frozen length the indices are a constant. The frames follow each other along the axis that makes
/// them shortest, and go on to the end.
std::optional<Frames> frozen_frames(Visit& it, const Size& length) {
  const std::optional<Tensor> indices = it.flow.whole.constant(it.node.input(1));
  if (!indices || !is_known(length) || indices->size() < 2) return std::nullopt;
  const int64_t last = std::ranges::max(to_ints(*indices));
  std::multimap<int64_t, Frames> by_extent;
  for (int64_t axis = 0; axis < indices->rank(); ++axis) {
    const int64_t stride = growth_along(*indices, axis).value_or(0);
    const Tensor first = cast(indices->slice(axis, 0, 1), Type::int64);
    if (stride > 0 && last >= length.number() - stride) {
      by_extent.emplace(std::ranges::max(to_ints(first)), Frames{first, axis, stride});
    }
  }
  if (by_extent.empty() || by_extent.count(by_extent.begin()->first) > 1) {
    fail_as_ambiguous("the steps that it picks do not show how they would go on");
  }
  it.read_as_length();
  return by_extent.begin()->second;
}

}  // namespace

bool gather(Visit& it) {
  if (gather_one_step(it)) return true;
  const Sequence* data = it.sequence_along(0, int_attribute(it.node, "axis", 0));
  if (data == nullptr) return false;
  const Sequence* indices = it.sequence(1);
  const std::optional<Frames> frames = indices != nullptr ? computed_frames(it.node.input(1), it.flow)
                                                          : frozen_frames(it, it.traced_size(0, data->axis));
  if (!frames || frames->first.size() == 0) return false;
  const auto [lowest, highest] = std::ranges::minmax(to_ints(frames->first));
  if (lowest < 0 || (indices != nullptr && indices->rate * frames->stride != data->rate)) return false;

  NodeFactory& f = it.f;
  const Window window{checked_steps(highest) - lowest + 1, frames->stride};
  Sequence result = windowed(it, with_front(it, *data, -lowest), window, [&](const Value& steps, const Size& count) {
    Ints other_axes = first_numbers(frames->first.rank());
    std::erase(other_axes, frames->axis);
    if (frames->first.size() == 1 && window.stride == 1) {
      for (int64_t& axis : other_axes) axis += data->axis;
      return other_axes.empty() ? steps : f.unsqueeze(steps, other_axes);
    }
    const Value starts = (f.count_to(it.lengths.measured(count)) * f.ints({window.stride})) + f.ints({-lowest});
    const Value places = other_axes.empty() ? starts : f.unsqueeze(starts, other_axes);
    return f.gather(steps, places + f.constant(frames->first, "frame"), data->axis);
  });
  result.axis += frames->axis;
  if (indices != nullptr) {
    if (indices->extra > result.extra) fail("it picks steps past the end of the sequence");
    result.extra = indices->extra;
  }
  it.give(0, result);
  return true;
}

bool short_time_fourier_transform(Visit& it) {
  const Sequence* signal = it.sequence_along(0, 1);
  if (signal == nullptr) return false;
  const Size length = input_of(it.node, 3).empty() ? it.fact(2).dim(0) : it.fact(3).only_element();
  const Window window{checked_steps(length), checked_steps(it.fact(1).only_element())};
  const bool is_one_sided = int_attribute(it.node, "onesided", 1) != 0;
  // ONNX's inference has that default wrong, and refuses the signal of two axes that PyTorch writes.
  NodeProto node = it.node;
  set_attribute(node, int_attr("onesided", is_one_sided ? 1 : 0));
  it.give(0, windowed(it, *signal, window, [&](const Value& steps, const Size& count) {
            const Value frames = it.run(node, {{0, steps}})[0];
            const int64_t bins = is_one_sided ? (window.extent / 2) + 1 : window.extent;
            it.f.scope().remember(frames.name, {it.fact(0).type, Sizes{it.fact(0).dim(0), count, bins, 2}});
            return frames;
          }));
  return true;
}

}  // namespace scanify::stream
