// The operators that pick, cut, pad or overwrite parts of a value.

#include <algorithm>
#include <functional>

#include "onnx_rewrite/analysis/axes.hpp"
#include "onnx_rewrite/analysis/elements.hpp"
#include "onnx_rewrite/analysis/fold.hpp"
#include "onnx_rewrite/decompositions/decomposition.hpp"
#include "onnx_rewrite/operators/pad.hpp"
#include "onnx_rewrite/operators/slice.hpp"

namespace onnx_rewrite {
namespace {

/// A Gather becomes at most this many Slices.
constexpr size_t kMaxRuns = 1024;

Values split_as_slices(const Operation& op) {
  const int64_t axis = op.axis(0);
  Values parts;
  int64_t start = 0;
  for (int at = 0; at < op.node.output_size(); ++at) {
    const Size size = op.result(at).dim(axis);
    if (!is_known(size)) return {};
    parts.push_back(op.f.slice(op[0], axis, start, start + size.number()));
    start += size.number();
  }
  // Slices would not notice an axis of another size.
  return op.input(0).dim(axis) == start ? parts : Values();
}

Values split_with_sizes(const Operation& op) {
  const std::optional<Ints> sizes = sizes_of_parts(op);
  return sizes ? op.f.split(op[0], op.axis(0), *sizes) : Values();
}

/// With `num_outputs`, all parts but the last have the size that rounds up.
Values split_of_a_dynamic_dim(const Operation& op) {
  NodeFactory& f = op.f;
  const int64_t count = int_attribute(op.node, "num_outputs", 0);
  if (count != op.node.output_size() || is_known(op.input(0).dim(op.axis(0)))) return {};
  const Value each = (f.size(op[0], op.axis(0)) + f.ints({count - 1})) / f.ints({count});
  Values parts;
  for (Value start = f.ints({0}); std::ssize(parts) < count;) {
    const Value end = start + each;
    parts.push_back(f.op("Slice", {op[0], std::exchange(start, end), end, f.ints({op.axis(0)})}));
  }
  return parts;
}

/// Spells a Slice one axis at a time. `cut` gives an absent value where it cannot.
template <class Cut>
Values axis_by_axis(const Operation& op, Cut cut) {
  const std::vector<AxisSlice> slices = read_slice(op.node, op.f.scope());
  Value result = slices.empty() ? Value() : op[0];
  for (const AxisSlice& slice : slices) {
    if (!result || !all_known({slice.axis, slice.start, slice.end, slice.step}) || slice.runtimes_disagree()) return {};
    const int64_t axis = checked_axis(slice.axis.number(), op.input(0).rank());
    const Size size = op.input(0).dim(axis);
    if (!slice.takes_all(size)) result = cut(result, axis, slice, size);
  }
  return {result};
}

/// Each on one axis, with bounds that fit an int32, and counted from its start where its size is known.
Values plain_slices(const Operation& op) {
  return axis_by_axis(op, [&](const Value& value, int64_t axis, const AxisSlice& slice, const Size& size) {
    const std::optional<AxisSlice::Range> range = slice.range(size);
    if (!range || range->count == 0 || (range->step < 0 && range->count > 1)) {
      // ONNX Runtime reads a backward Slice that ends at the largest int32 as one that runs to the start.
      const auto bounded = [&](const Size& bound) {
        return std::clamp(bound.number(), -kToTheEnd, kToTheEnd - (slice.runs_backward() ? 1 : 0));
      };
      return op.f.slice(value, axis, bounded(slice.start), bounded(slice.end), slice.step.number());
    }
    const int64_t step = range->count > 1 ? range->step : 1;
    return op.f.slice(value, axis, range->first, range->first + ((range->count - 1) * step) + 1, step);
  });
}

/// Every axis gets its bounds, so that none need be named.
Values slice_of_all_axes(const Operation& op) {
  Ints starts(std::max<int64_t>(op.input(0).rank(), 0));
  Ints ends;
  for (const Size& size : op.input(0).shape.value_or(Sizes())) ends.push_back(size.if_known().value_or(kToTheEnd));
  const Values applies =
      axis_by_axis(op, [&](const Value& value, int64_t axis, const AxisSlice& slice, const Size& size) {
        const std::optional<AxisSlice::Range> range = slice.range(size);
        starts[axis] = range ? range->first : slice.start.number();
        ends[axis] = range ? range->first + range->count : std::min(slice.end.number(), kToTheEnd);
        return slice.step == 1 ? value : Value();
      });
  if (applies.empty() || !applies[0] || op.f.opset() < 10) return {};
  return {op.f.op("Slice", {op[0], op.f.ints(starts), op.f.ints(ends)})};
}

Values slice_as_split(const Operation& op) {
  return axis_by_axis(op, [&](const Value& value, int64_t axis, const AxisSlice& slice, const Size& size) {
    const std::optional<AxisSlice::Range> range = slice.range(size);
    if (!range || range->step != 1 || range->count == 0) return Value();
    Ints sizes{range->first, range->count, size.number() - range->first - range->count};
    std::erase(sizes, 0);
    return op.f.split(value, axis, sizes)[range->first > 0 ? 1 : 0];
  });
}

Values slice_as_gather(const Operation& op) {
  return axis_by_axis(op, [&](const Value& value, int64_t axis, const AxisSlice& slice, const Size& size) {
    const std::optional<AxisSlice::Range> range = slice.range(size);
    if (!range || range->count > kMaxFilledElements) {
      return slice.reverses_all() ? op.f.reverse_by_gather(value, axis) : Value();
    }
    Ints places = first_numbers(range->count);
    for (int64_t& place : places) place = range->first + (place * range->step);
    return op.f.gather(value, op.f.ints(places), axis);
  });
}

/// Counted from the start of the axis. It gives nothing unless they are constant, and that can be done.
std::optional<Ints> gathered_places(const Operation& op) {
  const Size size = op.input(0).dim(op.axis(0));
  std::optional<Ints> places = op.list("", 1);
  if (!places || (!is_known(size) && std::ranges::any_of(*places, [](int64_t place) { return place < 0; }))) {
    return std::nullopt;
  }
  for (int64_t& place : *places) place = checked_axis(place, size.if_known().value_or(kToTheEnd));
  return places;
}

Values gather_from_the_start(const Operation& op) {
  const std::optional<Ints> places = gathered_places(op);
  if (!places) return {};
  const Tensor indices = int_tensor(*places, op.input(1).fixed_shape().value_or(Shape()));
  return {op.f.gather(op[0], op.f.constant(indices, "indices"), op.axis(0))};
}

/// Gives `joined`, which has one axis where a Gather's indices may have none or several, the Gather's shape.
Values in_shape_of_gather(const Value& joined, const Operation& op) {
  if (op.input(1).rank() == 1) return {joined};
  if (op.input(1).rank() == 0) return {op.f.squeeze(joined, op.axis(0))};
  const std::optional<Sizes> sizes = op.result().shape;
  return sizes ? Values{op.f.reshape_to_sizes(joined, *sizes)} : Values();
}

/// A Gather fails on an index past the end, where a Slice only comes up short. This Reshape then fails instead.
Value with_checked_length(const Value& joined, const Operation& op) {
  const int64_t axis = op.axis(0);
  if (is_known(op.input(0).dim(axis))) return joined;
  Ints shape(op.input(0).rank(), 0);
  shape[axis] = element_count(op.input(1).fixed_shape().value_or(Shape())).value_or(0);
  return op.f.op("Reshape", {joined, op.f.ints(shape)});
}

Values gather_as_slices(const Operation& op) {
  const int64_t axis = op.axis(0);
  if (op.input(1).only_element() == -1 && !is_known(op.input(0).dim(axis))) {
    return in_shape_of_gather(with_checked_length(op.f.slice(op[0], axis, -1, kToTheEnd), op), op);
  }
  std::vector<std::pair<int64_t, int64_t>> runs;
  for (const int64_t place : gathered_places(op).value_or(Ints())) {
    if (runs.empty() || runs.back().second != place) runs.emplace_back(place, place);
    ++runs.back().second;
  }
  if (runs.empty() || runs.size() > kMaxRuns) return {};
  Values parts;
  for (const auto& [start, end] : runs) parts.push_back(op.f.slice(op[0], axis, start, end));
  return in_shape_of_gather(with_checked_length(op.f.concat(parts, axis), op), op);
}

Values gather_by_int64(const Operation& op) {
  return op.input(1).type == Type::int32 ? Values{op.again({op[0], op.f.cast(op[1], Type::int64)})} : Values();
}

Values gather_by_a_list(const Operation& op) {
  const std::optional<Shape> shape = op.input(1).fixed_shape();
  if (!shape || shape->size() == 1) return {};
  return in_shape_of_gather(op.f.gather(op[0], op.f.reshape(op[1], {element_count(*shape).value_or(-1)}), op.axis(0)),
                            op);
}

/// For a vector, ONNX Runtime gives a matrix and the specification a vector.
Values features_as_gather(const Operation& op) {
  const int64_t rank = op.input(0).rank();
  if (rank < 2) return {};
  return {op.f.gather(op[0], op.input(1).rank() == 1 ? op[1] : op.f.reshape(op[1], {-1}), rank - 1)};
}

/// Lists the amounts before each axis and then those after each, as a Pad with no `axes` does. It is empty unless they
/// are constant.
Ints pads_of_all_axes(const Operation& op) {
  return numbers_in(pads_of(op.node, op.f.scope()).value_or(Sizes())).value_or(Ints());
}

/// Writes the Pad with an explicit value, and without `axes`.
Values plain_pad(const Operation& op) {
  const Ints pads = pads_of_all_axes(op);
  if (pads.empty() || op.f.opset() < 11) return {};
  return {op.again({op[0], op.f.ints(pads), op[2] ? op[2] : op.number(0)})};
}

/// What a Pad puts on one side of an axis. It is absent if it cannot be told.
Value padding(const Operation& op, const Value& data, int64_t axis, int64_t count, bool is_before) {
  const std::string mode = string_attribute(op.node, "mode", "constant");
  if (count > kMaxFilledElements) return {};
  if (mode == "constant") {
    Sizes sizes = op.f.fact(data).shape.value_or(Sizes(axis + 1));
    sizes[axis] = count;
    const std::optional<Shape> shape = numbers_in(sizes);
    if (!shape || element_count(*shape) > kMaxFilledElements) return {};
    return op.f.op("Expand", {op[2] ? op[2] : op.number("value", 0), op.f.ints(*shape)});
  }
  const int64_t size = op.f.fact(data).dim(axis).if_known().value_or(0);
  if (size <= (mode == "edge" ? 0 : count)) return {};
  Ints places = first_numbers(count);
  for (int64_t& place : places) {
    const int64_t outside = is_before ? place - count : size + place;
    const int64_t nearest = is_before ? 0 : size - 1;
    place = mode == "edge" ? nearest : (2 * nearest) - outside;
    if (mode == "wrap") place = (outside + size) % size;
  }
  return op.f.gather(data, op.f.ints(places), axis);
}

Values pad_as_concat(const Operation& op) {
  const Ints pads = pads_of_all_axes(op);
  const int64_t rank = std::ssize(pads) / 2;
  Value result = pads.empty() ? Value() : op[0];
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t before = std::max(pads[axis], -kToTheEnd);
    const int64_t after = pads[axis + rank];
    if (before < 0 || after < 0) {
      if (!(op.input(0).dim(axis) + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0)).is_positive()) {
        return {};
      }
      result = op.f.slice(result, axis, std::max<int64_t>(-before, 0), after < 0 ? after : kToTheEnd);
    }
    Values parts{result};
    if (before > 0) parts.insert(parts.begin(), padding(op, result, axis, before, true));
    if (after > 0) parts.push_back(padding(op, result, axis, after, false));
    if (std::ranges::any_of(parts, std::logical_not())) return {};
    result = op.f.concat(parts, axis);
  }
  return {result};
}

/// Each constant part is padding of the data next to it, to which its numbers are added.
Values concat_without_constants(const Operation& op) {
  NodeFactory& f = op.f;
  const int64_t axis = op.axis(0);
  const Shape shape = op.result().fixed_shape().value_or(Shape());
  if (!op.is_floating() || shape.empty() || element_count(shape) > kMaxFilledElements) return {};
  Values parts;
  std::vector<Ints> pads;  // Each part has its own.
  std::vector<Tensor> addends;
  int64_t in_front = 0;
  for (int at = 0; at < op.node.input_size(); ++at) {
    const std::optional<Shape> own = op.input(at).fixed_shape();
    if (!own || own->size() != shape.size()) return {};
    addends.push_back(op.constant(at).value_or(scalar(op.input(0).type, 0).broadcast(*own)));
    if (op.constant(at)) {
      (parts.empty() ? in_front : pads.back()[shape.size() + axis]) += (*own)[axis];
    } else {
      parts.push_back(op[at]);
      pads.emplace_back(2 * shape.size(), 0)[axis] = std::exchange(in_front, 0);
    }
  }
  if (parts.empty() || std::ssize(parts) == op.node.input_size()) return {};
  std::ranges::transform(parts, pads, parts.begin(), std::bind_front(&NodeFactory::pad, &f));
  const Tensor addend = concat(addends, axis);
  return {f.concat(parts, axis) + (all_zero(addend) ? Value() : f.constant(addend, "constants"))};
}

/// With constant indices, each row of the result is a known row of the data or of the updates.
Values scatter_as_gather(const Operation& op) {
  const std::optional<Ints> slices = scattered_slices(op.node, op.scope);
  const Shape shape = op.input(0).fixed_shape().value_or(Shape());
  if (!slices || shape.empty()) return {};
  const int64_t depth = op.input(1).dim(-1).number();
  const int64_t rows = element_count({shape.begin(), shape.begin() + depth}).value_or(0);
  const int64_t width = element_count({shape.begin() + depth, shape.end()}).value_or(0);
  const int64_t updates = std::ssize(*slices);
  if (rows < 1 || rows > kMaxFilledElements || width < 1) return {};
  Ints sources = first_numbers(rows);
  for (int64_t update = 0; update < updates; ++update) sources[(*slices)[update]] = rows + update;
  NodeFactory& f = op.f;
  const Value both = f.concat({f.reshape(op[0], {rows, width}), f.reshape(op[2], {updates, width})}, 0);
  return {f.reshape(f.gather(both, f.ints(sources), 0), shape)};
}

/// Picks each element from the two operands, laid end to end. Unlike a Mul by a mask, that lets no NaN through.
Values where_as_gather(const Operation& op) {
  const std::optional<Shape> shape = op.result().fixed_shape();
  const int64_t count = shape ? element_count(*shape).value_or(0) : 0;
  if (!shape || count < 1 || count > kMaxFilledElements) return {};
  NodeFactory& f = op.f;
  Values elements;
  std::vector<Value> places;
  int64_t first = 0;
  for (const int at : {1, 2}) {
    const Shape own = required(op.input(at).fixed_shape());
    const int64_t size = required(element_count(own));
    const Tensor numbers = int_list(first_numbers(first + size)).slice(0, first, size).reshaped(own);
    elements.push_back(f.reshape(op[at], {size}));
    places.push_back(f.constant(cast(numbers, Type::float32).broadcast(*shape), "places"));
    first += size;
  }
  // The places are float32, since some runtimes have no arithmetic on integers.
  const Value chosen = (f.cast(op[0], Type::float32) * (places[0] - places[1])) + places[1];
  return {f.gather(f.concat(elements, 0), f.cast(f.op("Floor", {chosen}), Type::int32), 0)};
}

Values triangle_by_a_mask(const Operation& op) {
  NodeFactory& f = op.f;
  const int64_t rank = op.input(0).rank();
  if (rank < 2) return {};
  const Value diagonal = f.unsqueeze(f.count_to(f.size(op[0], rank - 2)), {1}) + op[1];  // Its column in each row.
  const Value columns = f.count_to(f.size(op[0], rank - 1));
  const Value is_cut =
      f.op("Less", int_attribute(op.node, "upper", 1) != 0 ? Values{columns, diagonal} : Values{diagonal, columns});
  if (op.input(0).type == Type::boolean) return {f.op("And", {op[0], f.op("Not", {is_cut})})};
  return {f.op("Where", {is_cut, op.number(0), op[0]})};
}

}  // namespace

std::optional<Ints> sizes_of_parts(const Operation& op) {
  Sizes sizes;
  for (int at = 0; at < op.node.output_size(); ++at) sizes.push_back(op.result(at).dim(op.axis(0)));
  return numbers_in(sizes);
}

Decompositions slice_decompositions() {
  return {{{"Split"}, split_with_sizes},
          {{"Split"}, split_as_slices},
          {{"Split"}, split_of_a_dynamic_dim},
          {{"Slice"}, plain_slices},
          {{"Slice"}, slice_of_all_axes},
          {{"Slice"}, slice_as_split},
          {{"Slice"}, slice_as_gather},
          {{"Gather"}, gather_from_the_start},
          {{"Gather"}, gather_by_int64},
          {{"Gather"}, gather_by_a_list},
          {{"Gather"}, gather_as_slices},
          {{"ai.onnx.ml:ArrayFeatureExtractor"}, features_as_gather},
          {{"Pad"}, plain_pad},
          {{"Pad"}, pad_as_concat},
          {{"ScatterND"}, scatter_as_gather},
          {{"Where"}, where_as_gather},
          {{"Trilu"}, triangle_by_a_mask},
          {{"Concat"}, concat_without_constants}};
}

}  // namespace onnx_rewrite
