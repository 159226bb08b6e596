#include "onnx_rewrite/operators/slice.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "onnx_rewrite/graph/node.hpp"

namespace onnx_rewrite {
namespace {

/// Exporters write this, or more, for "to the end".
constexpr int64_t kPastAnyEnd = std::numeric_limits<int32_t>::max();

}  // namespace

std::optional<AxisSlice::Range> AxisSlice::range(const Size& size) const {
  if (!all_known({size, start, end, step}) || step == 0 || runtimes_disagree()) return std::nullopt;
  const int64_t length = size.number();
  if (length < 1) return Range();
  const int64_t stride = std::clamp(step.number(), -length, length);
  const auto place = [&](int64_t at, int64_t lowest) {
    return std::clamp(at < 0 ? at + length : at, lowest, stride > 0 ? length : length - 1);
  };
  const int64_t first = place(start.number(), 0);
  const int64_t distance = stride > 0 ? place(end.number(), 0) - first : first - place(end.number(), -1);
  return Range{first, distance > 0 ? ((distance - 1) / std::abs(stride)) + 1 : 0, stride};
}

bool AxisSlice::takes_all(const Size& size) const {
  const bool reaches_the_end = end.if_known() >= size.if_known().value_or(kPastAnyEnd);
  return start == 0 && step == 1 && (reaches_the_end || (is_symbolic(end) && end == size));
}

bool AxisSlice::reverses_all() const {
  return start == -1 && step == -1 && is_known(end) && end.number() <= -kPastAnyEnd;
}

bool AxisSlice::runtimes_disagree() const { return runs_backward() && end.if_known() >= kPastAnyEnd; }

std::vector<AxisSlice> read_slice(const NodeProto& node, const std::function<std::optional<Sizes>(int)>& input) {
  if (!is_op(node, "Slice")) return {};
  // Each list is an attribute before opset 10, and an input from then on.
  constexpr std::array<std::pair<const char*, Size AxisSlice::*>, 4> kLists = {{{"starts", &AxisSlice::start},
                                                                                {"ends", &AxisSlice::end},
                                                                                {"axes", &AxisSlice::axis},
                                                                                {"steps", &AxisSlice::step}}};
  std::vector<AxisSlice> slices;
  for (int index = 1; const auto& [name, field] : kLists) {
    const std::optional<Ints> attribute = ints_attribute(node, name);
    const std::optional<Sizes> list = attribute ? sizes_of(*attribute) : input(index);
    ++index;
    if (!list) continue;
    if (!slices.empty() && slices.size() != list->size()) return {};
    slices.resize(list->size());
    for (size_t at = 0; at < slices.size(); ++at) slices[at].*field = (*list)[at];
  }
  for (int64_t at = 0; at < std::ssize(slices); ++at) {
    if (input_of(node, 3).empty() && find_attribute(node, "axes") == nullptr) slices[at].axis = at;
    if (input_of(node, 4).empty()) slices[at].step = 1;
  }
  return slices;
}

std::vector<AxisSlice> read_slice(const NodeProto& node, Scope& scope) {
  return read_slice(node, [&](int index) { return scope.fact(input_of(node, index)).content; });
}

std::optional<AxisRange> only_sliced_axis(const NodeProto& node, Scope& scope) {
  std::vector<AxisSlice> slices = read_slice(node, scope);
  if (slices.empty()) return std::nullopt;
  const Fact data = scope.fact(node.input(0));
  const auto size_of = [&](const AxisSlice& slice) {
    return is_known(slice.axis) ? data.dim(slice.axis.number()) : kUnknown;
  };
  std::erase_if(slices, [&](const AxisSlice& slice) { return slice.takes_all(size_of(slice)); });
  const std::optional<AxisSlice::Range> range = slices.size() == 1 ? slices[0].range(size_of(slices[0])) : std::nullopt;
  if (!range || range->step != 1) return std::nullopt;
  return AxisRange{checked_axis(slices[0].axis.number(), data.rank()), range->first, range->count};
}

}  // namespace onnx_rewrite
