// Nodes that cut a sequence into frames, which may overlap.
#include <algorithm>

#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/loop/counters.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// The indices of a Gather that takes frames, as PyTorch's `unfold` does.
struct Frames {
  Tensor first;  // These are the indices of the first frame.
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

/// Follows the indices back to a Range, through at most `depth` nodes that add a constant or change the shape.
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

}  // namespace

bool takes_frames(StreamedNode& op) {
  const Sequence* data = op.sequence_along(0, int_attribute(op.node, "axis", 0));
  const std::optional<Frames> frames = data != nullptr ? computed_frames(op.node.input(1), op.flow) : std::nullopt;
  return frames && frames->first.size() > 0 && std::ranges::min(to_ints(frames->first)) >= 0 &&
         op.sequence(1)->rate * frames->stride == data->rate;
}

bool gather(StreamedNode& op) {
  if (gather_one_step(op)) return true;
  const std::optional<Frames> frames = takes_frames(op) ? computed_frames(op.node.input(1), op.flow) : std::nullopt;
  if (!frames) return false;
  const Sequence* data = op.sequence(0);
  const auto [lowest, highest] = std::ranges::minmax(to_ints(frames->first));

  NodeFactory& f = op.f;
  const Framing window{checked_steps(highest) - lowest + 1, frames->stride};
  Sequence result = windowed(op, padded(op, *data, -lowest, 0), window, [&](const Value& steps, const Size& count) {
    Ints other_axes = first_numbers(frames->first.rank());
    std::erase(other_axes, frames->axis);
    if (frames->first.size() == 1 && window.stride == 1) {
      for (int64_t& axis : other_axes) axis += data->axis;
      return other_axes.empty() ? steps : f.unsqueeze(steps, other_axes);
    }
    const Value starts = (f.count_to(op.lengths.measured(count)) * f.ints({window.stride})) + f.ints({-lowest});
    const Value places = other_axes.empty() ? starts : f.unsqueeze(starts, other_axes);
    return f.gather(steps, places + f.constant(frames->first, "frame"), data->axis);
  });
  result.axis += frames->axis;
  const Size count = op.sequence(1)->length;
  if (op.lengths.range_of(count - result.length).second > 0 && !op.lengths.make_equal(count, result.length)) {
    fail("it picks steps past the end of the sequence");
  }
  result.length = count;
  op.give(0, result);
  return true;
}

bool short_time_fourier_transform(StreamedNode& op) {
  const Sequence* signal = op.sequence_along(0, 1);
  if (signal == nullptr) return false;
  const Size length = frame_length_of(op.node, op.flow.whole);
  const Framing window{checked_steps(length), checked_steps(op.fact(1).only_element())};
  const bool is_one_sided = int_attribute(op.node, "onesided", 1) != 0;
  // ONNX's inference has that default wrong, and refuses the signal of two axes that PyTorch writes.
  NodeProto node = op.node;
  set_attribute(node, int_attr("onesided", is_one_sided ? 1 : 0));
  op.give(0, windowed(op, *signal, window, [&](const Value& steps, const Size& count) {
            const Value frames = op.run(node, {{0, steps}})[0];
            const int64_t bins = is_one_sided ? (window.extent / 2) + 1 : window.extent;
            op.f.scope().remember(frames.name, {op.fact(0).type, Sizes{op.fact(0).dim(0), count, bins, 2}});
            return frames;
          }));
  return true;
}

}  // namespace scanify::stream
