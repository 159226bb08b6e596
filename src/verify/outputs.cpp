#include "src/verify/outputs.hpp"

#include <algorithm>

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// The furthest that other inputs of the same sizes move the output. Where they give no such output, its magnitude.
double variation_of(const std::string& name, const std::vector<Run>& runs) {
  double variation = 0;
  for (const Run& run : runs) {
    const auto wanted = run.wanted.find(name);
    if (wanted == run.wanted.end()) continue;
    const auto other = run.on_other_inputs.find(name);
    const std::optional<double> moved =
        other != run.on_other_inputs.end() ? largest_distance(wanted->second, other->second) : std::nullopt;
    variation = std::max(variation, moved.value_or(largest_magnitude(wanted->second)));
  }
  return variation;
}

/// Whether other inputs ever move it further than a rounding would.
bool moves(const std::string& name, const std::vector<Run>& runs, const Allowance& allowance) {
  return std::ranges::any_of(runs, [&](const Run& run) {
    if (!run.wanted.contains(name) || !run.on_other_inputs.contains(name)) return run.wanted.contains(name);
    return !difference(run.wanted.at(name), run.on_other_inputs.at(name), {.rounding = allowance.rounding})
                .mismatch.empty();
  });
}

/// Rounding in the layers is no excuse for a model that is of no use any more. A few classes may flip, and a number
/// must stay within the tolerance of its own size.
bool is_still_usable(const List& wanted, const List& got, const Allowance& allowance) {
  const Difference found = difference(wanted, got, {.tolerance = allowance.tolerance});
  const auto is_whole = [](const Tensor& tensor) { return all_whole(to_reals(tensor)); };
  const bool holds_classes = std::ranges::all_of(wanted, is_whole) && std::ranges::all_of(got, is_whole);
  return found.past_the_limit <= (holds_classes ? 2 + (found.elements / 4) : 0);
}

}  // namespace

OutputJudge::OutputJudge(const std::vector<Run>& runs, Session& original, const Arithmetic& arithmetic,
                         std::optional<double> tolerance)
    : runs_(runs), arithmetic_(arithmetic), tolerance_(tolerance) {
  for (const Run& run : runs) nudged_.emplace_back(original, run.feeds, tolerance ? 0 : arithmetic.nudge());
}

Allowance OutputJudge::allowance(const std::string& name) const {
  if (tolerance_) return {.tolerance = *tolerance_};
  const auto run = std::ranges::find_if(
      runs_, [&](const Run& each) { return each.wanted.contains(name) && !each.wanted.at(name).empty(); });
  return run != runs_.end() ? arithmetic_.allowance(element_type(run->wanted.at(name)), variation_of(name, runs_))
                            : Allowance();
}

/// Whether the original gives the second model's output, once it is given the outputs of the second model's layers.
bool OutputJudge::comes_from_layers(const std::string& name, const Run& run, const Allowance& allowance) const {
  const auto replayed = run.with_layers_replaced.find(name);
  if (tolerance_ || replayed == run.with_layers_replaced.end()) return false;
  const Allowance strict =
      arithmetic_.allowance_without_8_bit_error(element_type(replayed->second), allowance.variation);
  return difference(replayed->second, run.got.at(name), strict).mismatch.empty();
}

Judgement OutputJudge::judge(const std::string& name, bool layers_agree) {
  const Allowance allowed = allowance(name);
  Judgement result{.report = {.name = name, .tolerance = allowed.tolerance}};
  int64_t elements = 0;
  int64_t unjudged = 0;
  int64_t from_layers = 0;
  for (size_t at = 0; at < runs_.size(); ++at) {
    const Run& run = runs_[at];
    if (!run.wanted.contains(name)) continue;
    const List& wanted = run.wanted.at(name);
    Difference found = run.got.contains(name) ? difference(wanted, run.got.at(name), allowed)
                                              : Difference{.has_finite_values = true, .mismatch = "holds no numbers"};
    if (found.is_in_values() && layers_agree && comes_from_layers(name, run, allowed) &&
        is_still_usable(wanted, run.got.at(name), allowed)) {
      from_layers += found.past_the_limit;
      found.mismatch.clear();
    }
    if (found.is_in_values()) found = nudged_[at].judge(name, wanted, run.got.at(name), allowed);
    if (result.failure.empty() && !found.mismatch.empty()) {
      result.failure = fmt::format("output {} {}, on {}", quote(name), found.mismatch, run.sizes);
      if (!std::ranges::all_of(wanted, all_finite)) {
        result.notes.emplace_back("the original gives NaN or infinity on these inputs; --input gives it others");
      }
    }
    found.add_to(result.report);
    result.has_finite_values = result.has_finite_values || found.has_finite_values;
    elements += found.elements;
    unjudged += found.unjudged;
  }
  if (!result.has_finite_values || !result.failure.empty()) return result;

  const std::string subject = "output " + quote(name);
  if (from_layers > 0) {
    result.notes.push_back(
        fmt::format("{} is past the tolerance in {} of {}, through the layers' rounding alone: given their outputs, "
                    "the original gives the same",
                    subject, from_layers, counted(elements, "element")));
  }
  if (unjudged > 0) result.notes.push_back(unjudged_note(subject, unjudged, elements));
  const bool has_moved = moves(name, runs_, allowed);
  if (!has_moved) {
    result.notes.push_back(subject + " never moved when the inputs changed, so its agreement proves little");
  }
  result.is_conclusive = has_moved && unjudged == 0;
  result.is_all_unjudged = unjudged == elements;
  return result;
}

}  // namespace scanify
