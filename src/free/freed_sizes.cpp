#include "src/free/freed_sizes.hpp"

#include <algorithm>

namespace scanify {
namespace {

/// It gives nothing if the declared size is dynamic, or is the one that was given.
std::optional<FreedSize> size_to_free(const Size& declared, const GivenShape::value_type& given, const Dims& dims) {
  FreedSize size{.traced = declared.if_known().value_or(0)};
  if (const std::string* name = std::get_if<std::string>(&given)) {
    size.name = *name;
    if (dims.contains(*name)) size.number = dims.at(*name);
  } else {
    size.number = std::get<int64_t>(given);
  }
  const bool is_valid = size.number ? size.number > 0 : names_a_size(size.name);
  if (size.traced < 1 || !is_valid || (size.name.empty() && size.number == size.traced)) return std::nullopt;
  return size;
}

void add_freed_axis(std::vector<FreedSize>& freed, const std::string& input, int64_t axis, const FreedSize& size) {
  const auto goes_with_it = [&](const FreedSize& other) {
    if (!size.name.empty() && other.name == size.name && other.traced != size.traced) {
      fail("--shape gives the name {} to sizes of {} and {}; give each a name of its own", quote(size.name),
           other.traced, size.traced);
    }
    return other.name == size.name && other.traced == size.traced && other.number == size.number &&
           !other.axes.contains(input);
  };
  const auto group = std::ranges::find_if(freed, goes_with_it);
  (group != freed.end() ? *group : freed.emplace_back(size)).axes[input] = axis;
}

/// A dimension that is dynamic already, and has the same name, has the traced size in the original too.
void add_namesakes(FreedSize& size, const Repeated<ValueInfoProto>& inputs, const GivenShapes& shapes) {
  for (const ValueInfoProto& input : inputs) {
    const auto given = shapes.find(input.name());
    for (int64_t axis = 0; const auto& dim : input.type().tensor_type().shape().dim()) {
      const bool is_given = given != shapes.end() && axis < std::ssize(given->second);
      if ((is_given ? given->second[axis] : dim.dim_param()) == GivenShape::value_type(size.name)) {
        size.axes.emplace(input.name(), axis);
      }
      ++axis;
    }
  }
}

}  // namespace

std::vector<FreedSize> take_freed_sizes(const Repeated<ValueInfoProto>& inputs, GivenShapes& shapes, Dims& dims) {
  std::vector<FreedSize> freed;
  for (const ValueInfoProto& input : inputs) {
    const auto shape = shapes.find(input.name());
    const Fact declared = declared_fact(input);
    if (shape == shapes.end() || declared.rank() != std::ssize(shape->second)) continue;
    for (int64_t axis = 0; axis < declared.rank(); ++axis) {
      auto& given = shape->second[axis];
      const std::optional<FreedSize> size = size_to_free(declared.dim(axis), given, dims);
      if (!size) continue;
      add_freed_axis(freed, input.name(), axis, *size);
      given = size->traced;
    }
  }
  for (FreedSize& size : freed) {
    const auto& [input, axis] = *size.axes.begin();
    if (size.name.empty()) size.name = fmt::format("{}_axis{}", input, axis);
    add_namesakes(size, inputs, shapes);
    dims.erase(size.name);
  }
  if (std::ranges::count_if(freed, &FreedSize::is_a_batch) > 1) {
    fail(
        "--shape frees several sizes of 1, and a model can have only one batch; free one axis of each input, and give "
        "them all one name. If one of them is a step of time, use --sequence for that");
  }
  return freed;
}

void declare_size(GraphProto& graph, const FreedSize& size, std::optional<int64_t> number) {
  for (ValueInfoProto& input : *graph.mutable_input()) {
    const auto axis = size.axes.find(input.name());
    if (axis == size.axes.end()) continue;
    auto& dim = *mutable_shape(input).mutable_dim(static_cast<int>(axis->second));
    if (number) {
      dim.set_dim_value(*number);
    } else {
      dim.set_dim_param(size.name);
    }
  }
}

}  // namespace scanify
