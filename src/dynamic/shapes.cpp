// Operands that give a shape.

#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "src/dynamic/rules.hpp"

namespace scanify::dynamic {
namespace {

bool divides(const Size& divisor, const Size& size) {
  const std::optional<Ratio> ratio = ratio_of(size, divisor);
  return ratio && ratio->down == 1;
}

/// The elements of a value lie in the order [blocks, steps, step], where only `steps` follows the length.
struct ElementOrder {
  ElementOrder(const TracedNode& op, const DynamicAxis& dynamic) {
    const Sizes shape = op.input(0).shape.value_or(Sizes());
    const auto folded = op.trace.folded_batches.find(op.node.input(0));
    const Size batch = folded != op.trace.folded_batches.end() ? folded->second : 1;
    const Ratio in_a_block = ratio_of(dynamic.size, batch).value_or(Ratio{.symbols = kUnknown});
    blocks = product_before(shape, dynamic.axis) * batch;
    steps = in_a_block.up;
    step = in_a_block.symbols * product_after(shape, dynamic.axis);
    added_elements = product_before(shape, dynamic.axis) * dynamic.growth * product_after(shape, dynamic.axis);
  }

  Size blocks;
  Size steps;
  Size step;
  Size added_elements;  // The longer length has this many more.
};

/// Computes a size at run time, from the dimensions of the model's inputs that it is a product of.
Value size_from_inputs(const Size& size, TracedNode& op) {
  const std::vector<Size::Term> terms = size.terms();
  if (terms.size() != 1 || size.denominator() != 1) fail_as_ambiguous("the shape that it gives cannot be worked out");
  Value product = op.f.ints({terms[0].coefficient});
  for (const Size& symbol : terms[0].symbols) {
    Value factor;
    for (const ValueInfoProto& input : op.f.editor().graph().input()) {
      const Sizes shape = op.scope.fact(input.name()).shape.value_or(Sizes());
      const auto same = std::ranges::find(shape, symbol);
      if (!factor && same != shape.end()) factor = op.f.size(op.f.value(input.name()), same - shape.begin());
    }
    if (!factor) fail_as_ambiguous("the shape that it gives cannot be worked out");
    product = product * factor;
  }
  return product;
}

/// From [20, 4] to [4, 20] a Reshape may join five steps into one, or it may mean [4, T].
void check_joined_steps(TracedNode& op, const ElementOrder& order, const Sizes& given, int64_t axis) {
  const Sizes result = op.result().shape.value_or(Sizes());
  const int64_t length = op.trace.length;
  const Size step = product_after(result, axis);
  if (divides(step, order.step) || divides(step * length, order.step * order.steps)) return;
  const auto may_be_the_length = [&](const Size& size) { return size == order.steps || size == length; };
  const bool leaves_another_open = std::ranges::count(given, -1) > 0 && given[axis] != -1;
  if (leaves_another_open || std::ranges::any_of(result, may_be_the_length)) {
    fail_as_ambiguous(fmt::format("which size in its shape {} follows that length cannot be told", shape_text(result)));
  }
  op.is_guessed = true;
}

/// A value may have the length on several axes, as the scores of an attention do. Each must stay an axis of its own.
void repair_reshape_of_several(TracedNode& op, const std::vector<DynamicAxis>& dynamic) {
  const Sizes from = required(op.input(0).shape);
  const Sizes to = op.result().shape.value_or(Sizes());
  std::vector<std::optional<int64_t>> sources(to.size());
  for (const DynamicAxis& each : dynamic) {
    int64_t axis = 0;
    const Size before = product_before(from, each.axis);
    while (axis < std::ssize(to) && (to[axis] != each.size || product_before(to, axis) != before)) ++axis;
    if (axis == std::ssize(to) || before == kUnknown) {
      fail_as_ambiguous("it regroups several axes that follow that length");
    }
    sources[axis] = each.axis;
  }
  Values sizes;
  for (const std::optional<int64_t>& source : sources) {
    sizes.push_back(source ? op.measure(0, *source) : size_from_inputs(to[sizes.size()], op));
  }
  op.replace_operand(1, op.f.concat(sizes, 0));
}

}  // namespace

/// A shape of numbers says nothing of the length. The length goes to the first axis that the blocks cannot fill.
void repair_reshape(TracedNode& op) {
  const std::vector<DynamicAxis> dynamic = op.dynamic_axes(0);
  const std::optional<Sizes> given = op.fixed_list(1);
  if (dynamic.size() > 1 && given) repair_reshape_of_several(op, dynamic);
  if (dynamic.size() != 1 || !given) return;
  const bool copies_sizes = int_attribute(op.node, "allowzero", 0) == 0;
  if (copies_sizes && dynamic[0].axis < std::ssize(*given) && (*given)[dynamic[0].axis] == 0) return;

  const ElementOrder order(op, dynamic[0]);
  Sizes shape = op.result().shape.value_or(Sizes());
  int64_t axis = 0;
  while (axis < std::ssize(shape) && divides(product_before(shape, axis + 1), order.blocks)) ++axis;
  if (axis == std::ssize(shape)) fail_as_ambiguous("no axis of its result can be told to follow it");
  check_joined_steps(op, order, *given, axis);

  shape[axis] = 1;
  const int64_t remainder = ratio_of(order.added_elements, product_of(shape)).value_or(Ratio()).down;
  if (remainder > 1) throw UnevenGrowth(remainder);
  op.holds_for_one_remainder |= !divides(product_after(shape, axis), order.step);  // It joins steps.
  if ((*given)[axis] == -1) return;
  Values sizes;
  for (const Size& size : shape) sizes.push_back(size_from_inputs(size, op));
  sizes[axis] = op.f.ints({-1});
  op.replace_operand(1, op.f.concat(sizes, 0));
}

void follow_folded_batch(TracedNode& op) {
  std::unordered_map<std::string, Size>& batches = op.trace.folded_batches;
  if (!is_any_op(op.node, {"Flatten", "Reshape"})) {
    // A folded axis passes only through nodes that keep it as it is.
    const auto folded = std::ranges::find_if(op.node.input(), [&](const auto& name) { return batches.contains(name); });
    if (folded == op.node.input().end()) return;
    for (const std::string& output : op.node.output()) batches.emplace(output, Size(batches.at(*folded)));
    batches.erase("");
    return;
  }
  const std::vector<DynamicAxis> from = op.dynamic_axes(0);
  const std::vector<DynamicAxis> to = op.trace.dynamic_axes(output_of(op.node, 0));
  if (from.size() != 1 || to.size() != 1) return;
  const Size before = product_before(op.result().shape.value_or(Sizes()), to[0].axis);
  const Size batch = ElementOrder(op, from[0]).blocks.divided_exactly(before);
  if (batch != 1) batches[op.node.output(0)] = batch;
}

void repair_expand(TracedNode& op) {
  const Sizes shape = op.input(1).content.value_or(Sizes());
  const Sizes longer = op.trace.longer.fact(input_of(op.node, 1)).content.value_or(Sizes());
  for (int64_t at = 0; longer.size() == shape.size() && at < std::ssize(shape); ++at) {
    const int64_t axis = at - std::ssize(shape);
    const bool is_computed = (longer[at] - shape[at]).is_positive();
    if (shape[at] == 1 || op.input(0).dim(axis) != shape[at] || is_computed == op.dynamic_axis(0, axis).has_value()) {
      continue;
    }
    if (is_computed) {
      extend_operand(op, 0, axis + op.rank(), op.f.gather(op.f.value(op.node.input(1)), op.f.ints({at}), 0));
    } else {
      op.replace_element(1, at, op.f.ints({1}));  // The data keeps its own size.
    }
  }
}

void repair_squeeze(TracedNode& op) {
  if (!input_of(op.node, 1).empty() || find_attribute(op.node, "axes") != nullptr) return;
  Ints axes = first_numbers(op.rank());
  std::erase_if(axes, [&](int64_t axis) { return op.input(0).dim(axis) != 1; });
  if (axes.empty()) {
    op.repaired.emplace(op.node).set_op_type("Identity");
  } else if (op.f.opset() < 13) {
    set_attribute(op.repaired.emplace(op.node), ints_attr("axes", axes));
  } else {
    op.replace_operand(1, op.f.ints(axes));
  }
}

void repair_resize(TracedNode& op) {
  constexpr int kSizesInput = 3;
  const Sizes sizes = op.input(kSizesInput).content.value_or(Sizes());
  const Sizes longer = op.trace.longer.fact(input_of(op.node, kSizesInput)).content.value_or(Sizes());
  const Ints axes = ints_attribute(op.node, "axes").value_or(first_numbers(op.input(0).rank()));
  for (size_t at = 0; at < std::min({sizes.size(), longer.size(), axes.size()}); ++at) {
    const std::optional<DynamicAxis> dynamic = op.dynamic_axis(0, axes[at]);
    if (!dynamic || sizes[at] != longer[at]) continue;
    if (!divides(dynamic->size, sizes[at])) fail_as_ambiguous("its size is no multiple of that of its data");
    const Value factor = size_from_inputs(sizes[at].divided_exactly(dynamic->size), op);
    op.replace_element(kSizesInput, static_cast<int64_t>(at), op.measure(0, dynamic->axis) * factor);
    op.is_guessed = op.holds_for_one_remainder = true;
  }
}

void repair_columns_to_image(TracedNode& op) {
  const std::optional<DynamicAxis> blocks = op.dynamic_axis(0, 2);
  const std::optional<Sizes> image = op.fixed_list(1);
  const Sizes block = op.fixed_list(2).value_or(Sizes());
  if (!blocks || !image) return;
  for (int64_t at = 0; at < std::ssize(block) && block.size() == image->size(); ++at) {
    const Window window = read_window(op.node, 2 + at, block[at]);
    const Size room = (*image)[at] + window.pad_before + window.pad_after - window.extent();
    if (room != (blocks->size - 1) * window.stride) continue;
    const Value rest = size_from_inputs((*image)[at] - (blocks->size * window.stride), op);
    op.replace_element(1, at, (op.measure(0, 2) * op.f.ints({window.stride})) + rest);
    return;
  }
  fail_as_ambiguous("its blocks do not just fill one axis of its image");
}

}  // namespace scanify::dynamic
