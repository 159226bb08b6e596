// Nodes that spread each step over several of the result, and add up what overlaps.
#include <algorithm>

#include "src/stream/rules/kernel.hpp"
#include "src/stream/rules/rules.hpp"

namespace scanify::stream {
namespace {

/// Step i adds to `extent` steps from step i * stride on. Of those, `length` steps are kept, after the first `cut`.
struct Overlap {
  int64_t extent = 1;
  int64_t stride = 1;
  int64_t cut = 0;
  Size length;

  /// Each step completes the next `stride` steps of the result, to which this many earlier ones have added.
  int64_t earlier() const { return (extent - 1) / stride; }
};

/// `compute` gets some steps with the earlier ones before them, and gives what those steps complete.
Sequence overlap_added(StreamedNode& op, const Sequence& data, const Overlap& overlap, const OnSteps& compute) {
  const Size tail = overlap.length + overlap.cut - (data.length * overlap.stride);
  const int64_t after = op.lengths.range_of(tail).second > 0 ? 1 : 0;
  const Sequence source = padded(op, data, overlap.earlier(), after, op.f.number(op.fact(0).type, 0));
  Sequence result = windowed(op, source, {.extent = overlap.earlier() + 1}, compute);
  result.length = data.length;
  result.stretch(overlap.stride);
  extend(op, result, tail);
  return result;
}

}  // namespace

bool transposed_convolution(StreamedNode& op) {
  const Sequence* data = sequence_under_kernel(op);
  if (data == nullptr) return false;
  require_plain_axis(*data);
  if (find_attribute(op.node, "output_shape") != nullptr) fail("its output_shape fixes the length; give it pads");
  const Kernel kernel(op, data->axis);
  Unpadded unpadded(op, *data);
  Ints output_padding = ints_attribute(op.node, "output_padding").value_or(Ints());
  output_padding.resize(unpadded.spatial_axes);
  const int64_t overhang = kernel.span - kernel.stride;
  const int64_t added = checked_steps(std::exchange(output_padding[unpadded.place], std::max<int64_t>(-overhang, 0)));
  if (find_attribute(op.node, "output_padding") != nullptr || overhang < 0) {
    set_attribute(unpadded.node, ints_attr("output_padding", output_padding));
  }
  const Overlap overlap{kernel.span, kernel.stride, unpadded.before,
                        (data->length * kernel.stride) + (overhang + added - unpadded.before - unpadded.after)};
  unpadded.pad_time(overlap.earlier() * kernel.stride, std::max<int64_t>(overhang, 0));
  const Sequence result = overlap_added(op, *data, overlap, [&](const Value& steps, const Size& /*count*/) {
    return op.run(unpadded.node, {{0, steps}})[0];
  });
  op.give(0, padded(op, result, -overlap.cut, 0));
  return true;
}

/// PyTorch's `fold` is exported so. Its blocks must follow each other along one axis of the image.
bool columns_to_image(StreamedNode& op) {
  const Sequence* data = op.sequence_along(0, 2);
  if (data == nullptr) return false;
  require_plain_axis(*data);
  Sizes image = op.fact(1).content.value_or(Sizes());
  const Ints block = op.fact(2).fixed_content().value_or(Ints());
  const auto varies = [&](const Size& size) { return op.lengths.varies(size); };
  if (image.size() != block.size() || std::ranges::count_if(image, varies) != 1) {
    fail("just one size of its image must follow the length; export it with a dynamic one");
  }
  const int64_t place = std::ranges::find_if(image, varies) - image.begin();
  const Window window = read_window(op.node, 2 + place, block[place]);
  const Overlap overlap{checked_steps(window.extent()), checked_steps(window.stride), checked_steps(window.pad_before),
                        image[place]};
  const Size room = overlap.length + overlap.cut + checked_steps(window.pad_after) - overlap.extent;
  if (overlap.extent < 1 || overlap.cut < 0) fail("its block is empty, or its pads are negative");
  if (!op.lengths.make_equal(op.lengths.divided(room, overlap.stride) + 1, data->length)) {
    fail("its blocks do not follow each other along time alone");
  }

  // The padding cuts off what the steps do not complete.
  const int64_t overhang = std::max<int64_t>(overlap.extent - overlap.stride, 0);
  NodeProto node = op.node;
  Ints pads = ints_attribute(node, "pads").value_or(Ints());
  pads.resize(2 * image.size());
  pads[place] = overlap.earlier() * overlap.stride;
  pads[place + image.size()] = overhang;
  set_attribute(node, ints_attr("pads", pads));
  Sequence result = overlap_added(op, *data, overlap, [&](const Value& steps, const Size& count) {
    image[place] = count * overlap.stride;
    const Value added = op.run(node, {{0, steps}, {1, op.lengths.measured(image)}})[0];
    Sizes shape{op.fact(0).dim(0), op.fact(0).dim(1).divided_exactly(product_of(sizes_of(block)))};
    shape.insert(shape.end(), image.begin(), image.end());
    op.f.scope().remember(added.name, {op.fact(0).type, shape});
    return added;
  });
  result.axis = 2 + place;
  op.give(0, padded(op, result, -overlap.cut, 0));
  return true;
}

}  // namespace scanify::stream
