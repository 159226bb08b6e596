// Nodes that make a whole number of steps of each, or one of a whole number.
#include <algorithm>
#include <cmath>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

constexpr int kScalesInput = 2;
constexpr int kSizesInput = 3;

/// Whether step j of the result is step j / factor, rounded down, whatever the length.
bool repeats_steps(const NodeProto& node, int64_t factor) {
  const std::string places = string_attribute(node, "coordinate_transformation_mode", "half_pixel");
  const bool is_centred = places == "half_pixel" || places == "pytorch_half_pixel";
  if (factor == 1) return is_centred || places == "asymmetric" || places == "align_corners";
  if (string_attribute(node, "mode", "nearest") != "nearest") return false;
  const std::string rounding = string_attribute(node, "nearest_mode", "round_prefer_floor");
  return is_centred ? rounding.starts_with("round") : places == "asymmetric" && rounding == "floor";
}

/// For a linear Resize: how many steps of the result do not reach past the first step. It gives nothing for any other,
/// and if the weights depend on the length.
std::optional<int64_t> steps_before_blending(const NodeProto& node, int64_t factor) {
  const std::string places = string_attribute(node, "coordinate_transformation_mode", "half_pixel");
  if (string_attribute(node, "mode", "nearest") != "linear" || factor < 2) return std::nullopt;
  if (places == "half_pixel" || places == "pytorch_half_pixel") return (factor + 1) / 2;
  return places == "asymmetric" ? std::optional(1) : std::nullopt;
}

/// Each pair of neighbours gives the steps between them. Past either end the Resize repeats the edge.
Sequence blended(StreamedNode& op, const Sequence& data, int64_t factor, int64_t first, const OnSteps& resized) {
  if (op.lengths.ends_with_a_chunk()) fail("it reads past the end of the chunk");
  const Sequence source = with_copied_front(op, with_copied_end(op, data, 1, /*reflects=*/false), {.steps = 1});
  Sequence result = windowed(op, source, {.extent = 2}, [&](const Value& steps, const Size& count) {
    return op.f.slice(resized(steps, (count + 1) * factor), data.axis, first, first - factor);
  });
  result.stretch(factor);
  return padded(op, result, first - factor, -first);
}

/// It is unknown unless it is a whole number.
Size factor_along_time(StreamedNode& op, const Sequence& data, const std::optional<Sizes>& sizes, size_t place) {
  if (sizes) {
    const Size factor =
        op.lengths.line_of(sizes->at(place)).value_or(Lengths::Line()).slope.divided_exactly(data.size_for(data.rate));
    if (!is_known(factor)) return kUnknown;
    Sequence stretched = data;
    stretched.stretch(checked_steps(factor));
    return has_size(op, stretched, sizes->at(place)) ? factor : kUnknown;
  }
  const std::optional<Tensor> scales = op.flow.whole.constant(input_of(op.node, kScalesInput));
  const double scale = scales && std::cmp_less(place, scales->size()) ? to_reals(*scales)[place] : 0;
  return scale >= 1 && scale <= kMaxSteps && scale == std::round(scale) ? static_cast<int64_t>(scale) : kUnknown;
}

/// ONNX's inference loses each dynamic dimension, also one that stays as it is.
Sizes resized_shape(StreamedNode& op, const Value& resized, const Ints& axes, const std::optional<Sizes>& sizes) {
  Sizes shape = op.lengths.shape_with(*op.sequence(0), kUnknown);
  const std::optional<Tensor> scales = op.flow.whole.constant(input_of(op.node, kScalesInput));
  const std::vector<double> factors = scales ? to_reals(*scales) : std::vector<double>();
  for (size_t at = 0; at < axes.size(); ++at) {
    if (sizes) {
      shape.at(axes[at]) = (*sizes)[at];
    } else if (at >= factors.size() || factors[at] != 1) {
      shape.at(axes[at]) = op.f.fact(resized).dim(axes[at]);
    }
  }
  return shape;
}

}  // namespace

bool resize(StreamedNode& op) {
  if (op.sequence(0) == nullptr) return false;
  const Sequence& data = *op.sequence(0);
  const int64_t rank = op.fact(0).rank();
  Ints axes = ints_attribute(op.node, "axes").value_or(first_numbers(rank));
  for (int64_t& axis : axes) axis = checked_axis(axis, rank);
  const size_t place = std::ranges::find(axes, data.axis) - axes.begin();
  const bool has_sizes = !input_of(op.node, kSizesInput).empty() && op.fact(kSizesInput).dim(0) != 0;
  std::optional<Sizes> sizes = has_sizes ? op.fact(kSizesInput).content : std::nullopt;
  if (has_sizes && (!sizes || sizes->size() != axes.size())) fail("the sizes that it gives cannot be worked out");

  const Size factor = place < axes.size() ? factor_along_time(op, data, sizes, place) : 1;
  const bool stretches = string_attribute(op.node, "keep_aspect_ratio_policy", "stretch") == "stretch";
  const std::optional<int64_t> unblended = steps_before_blending(op.node, factor.if_known().value_or(0));
  if (!(factor.if_known() >= 1) || !stretches || !(unblended || repeats_steps(op.node, factor.number()))) {
    fail("only a Resize by a whole factor has a rule, if it repeats each step or is linear without align_corners");
  }
  if (factor != 1) require_plain_axis(data);
  if (sizes && place < axes.size()) (*sizes)[place] = 1;
  if (sizes && std::ranges::any_of(*sizes, [&](const Size& size) { return op.lengths.varies(size); })) {
    fail("it spreads time over two axes");
  }
  const auto resized = [&](const Value& steps, const Size& count) {
    if (sizes && place < axes.size()) (*sizes)[place] = data.size_for(count);
    const Value value =
        sizes ? op.run(op.node, {{0, steps}, {kSizesInput, op.lengths.measured(*sizes)}})[0] : op.run_on(steps);
    op.f.scope().remember(value.name, {op.fact(0).type, resized_shape(op, value, axes, sizes)});
    return value;
  };
  Sequence stretched = data;
  stretched.stretch(checked_steps(factor));
  op.give(0, unblended ? blended(op, data, factor.number(), *unblended, resized) : mapped(op, stretched, resized));
  return true;
}

/// A DepthToSpace or a SpaceToDepth.
bool shuffle_blocks(StreamedNode& op) {
  const Sequence* data = op.sequence(0);
  const int64_t block = checked_steps(int_attribute(op.node, "blocksize", 0));
  if (data == nullptr || data->axis < 2 || block < 1) return false;
  const auto shuffled = [&](const Value& steps, const Size& /*count*/) { return op.run_on(steps); };
  if (is_op(op.node, "SpaceToDepth")) {
    const Sequence blocks = windowed(op, *data, {block, block}, shuffled);
    if (!op.lengths.make_equal(blocks.length * block, data->length)) fail("its blocks do not divide the steps");
    op.give(0, blocks);
    return true;
  }
  require_plain_axis(*data);
  Sequence result = mapped(op, *data, shuffled);
  result.stretch(block);
  result.repeats = false;
  op.give(0, result);
  return true;
}

}  // namespace scanify::stream
