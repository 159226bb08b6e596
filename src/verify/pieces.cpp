#include "src/verify/pieces.hpp"

#include <algorithm>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/verify/difference.hpp"

namespace scanify {
namespace {

std::optional<int64_t> time_axis(const Input& input, const Survey& survey) {
  for (int64_t axis = 0; axis < input.fact.rank(); ++axis) {
    const auto extent = survey.extents.find(input.fact.dim(axis));
    if (extent != survey.extents.end() && extent->second == Extent::time) return axis;
  }
  return std::nullopt;
}

/// End to end along the axis on which the whole is longer. With none, the output tells only of the last step.
Tensor joined(const Tensor& first, const Tensor& second, const Shape& whole) {
  const auto longer = std::ranges::mismatch(whole, second.shape()).in1;
  return longer == whole.end() ? second : concat({first, second}, longer - whole.begin());
}

/// The first output that differs, with the place. Empty if none does.
std::string mismatch_in_pieces(const Streaming& models, const NamedTensors& first, const NamedTensors& other,
                               const std::vector<OutputReport>& tolerances) {
  NamedTensors second = first;
  NamedTensors both = first;
  bool is_cut = false;
  for (const Input& input : models.survey.inputs) {
    if (input.role == Role::lengths || input.role == Role::mask) fail("its rows have lengths of their own");
    const std::optional<int64_t> axis = time_axis(input, models.survey);
    if (!axis || !first.contains(input.name)) continue;
    second.at(input.name) = other.at(input.name);
    both.at(input.name) = concat({first.at(input.name), other.at(input.name)}, *axis);
    is_cut = true;
  }
  if (!is_cut) fail("the original takes only one length");

  const NamedTensors wanted = models.whole.run(both);
  const NamedTensors early = models.piecewise.run(first);
  for (const StateReport& state : models.states) second.insert_or_assign(state.input, early.at(state.output));
  const NamedTensors late = models.piecewise.run(second);
  for (const OutputReport& limit : tolerances) {
    OutputReport output{.tolerance = limit.tolerance};
    if (!wanted.contains(limit.name) || !early.contains(limit.name) || !late.contains(limit.name)) {
      fail(quote(limit.name), " is no single tensor");
    }
    const Tensor& whole = wanted.at(limit.name);
    add_difference({whole}, {joined(early.at(limit.name), late.at(limit.name), whole.shape())}, output);
    if (!output.mismatch.empty()) return cat(quote(limit.name), ' ', output.mismatch);
  }
  return "";
}

}  // namespace

void compare_pieces(const Streaming& models, const NamedTensors& first, const NamedTensors& other,
                    Verification& result) {
  try {
    const std::string mismatch = mismatch_in_pieces(models, first, other, result.outputs);
    result.pieces_agree = mismatch.empty();
    result.notes.push_back(mismatch.empty() ? "a sequence fed in two pieces gives what it gives fed whole"
                                            : "fed in two pieces, " + mismatch);
  } catch (const Fault& fault) {
    result.notes.push_back(cat("feeding a sequence in pieces was not checked: ", fault.what()));
  }
}

}  // namespace scanify
