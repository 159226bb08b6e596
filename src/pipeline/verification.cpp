// Picks what --verify compares the result with. The comparison itself is in src/verify/.

#include "src/pipeline/stages.hpp"
#include "src/progress.hpp"
#include "src/verify/verify.hpp"

namespace scanify {
namespace {

/// The original cannot be compared with the result at once if it lacks the states that are exposed, or if it does not
/// take the length of the result or of the user's data.
bool needs_two_comparisons(const Plan& plan) {
  const bool has_data = !plan.comparison.inputs.empty() || !plan.comparison.samples.empty();
  const auto has_another_length = [&](const FreedSize& size) {
    return !size.is_a_batch() && (size.number || has_data);
  };
  return plan.exposed || std::ranges::any_of(plan.freed, has_another_length);
}

/// Compares a model with the original, which takes only the sizes that were traced.
Verification compare_with_original(const EarlierModels& earlier, const Model& model, const Plan& plan,
                                   CompareOptions options, ConversionDetails details) {
  details.runs_row_by_row = earlier.batch.has_value();
  std::vector<std::string> notes;
  if (earlier.batch) {
    for (const auto& [input, axis] : earlier.batch->inputs) {
      if (options.shapes.contains(input)) options.shapes.at(input).at(axis) = earlier.batch->dim_name;
    }
    notes.emplace_back("the original takes one row, so it ran on each row alone");
  }
  for (const FreedSize& size : plan.freed) {
    if (size.is_a_batch()) continue;
    notes.push_back(
        fmt::format("the original takes only the traced length of {}, so it was compared at no other", size.traced));
  }
  Verification verification = compare_models(
      earlier.batch ? row_by_row(earlier.original, *earlier.batch) : earlier.original, model, options, &details);
  verification.notes.insert(verification.notes.begin(), notes.begin(), notes.end());
  return verification;
}

Verification compare_through(const Model& prepared, const EarlierModels& earlier, const Model& result, const Plan& plan,
                             const ConversionDetails& details) {
  const CompareOptions& given = plan.comparison;
  Verification first =
      compare_with_original(earlier, prepared, plan,
                            {.dims = given.dims, .shapes = given.shapes, .set = given.set, .progress = given.progress},
                            {.is_dequantized = details.is_dequantized});
  if (!first.passed) return first;
  Verification second = compare_models(prepared, result, without_choices_of_inputs(given), &details);
  second.notes.insert(second.notes.begin(), first.notes.begin(), first.notes.end());
  second.notes.insert(second.notes.begin(),
                      "the original agrees on made-up inputs with a copy that was only rolled and freed; these figures "
                      "compare the result with that copy");
  return second;
}

}  // namespace

CompareOptions without_choices_of_inputs(CompareOptions options) {
  options.dims.clear();
  options.shapes.clear();
  options.set.clear();
  return options;
}

Verification verify(const EarlierModels& earlier, const Model& result, const Plan& plan,
                    const ConversionDetails& details, const std::optional<ChunkAnalysis>& exposure,
                    Warnings& warnings) {
  show_progress(plan.comparison.progress, "verifying");
  Verification verification = earlier.prepared && needs_two_comparisons(plan)
                                  ? compare_through(*earlier.prepared, earlier, result, plan, details)
                                  : compare_with_original(earlier, result, plan, plan.comparison, details);
  if (!exposure || !verification.passed) return verification;

  const ConversionDetails in_chunks{
      .states = details.states, .are_states_exposed = true, .chunking = exposure->chunking};
  check_chunks_of_exposed(earlier.prepared.value_or(earlier.original), earlier.in_floats.value_or(result),
                          earlier.prepared ? without_choices_of_inputs(plan.comparison) : plan.comparison, in_chunks,
                          exposure->is_reach_known, verification);
  if (verification.pieces_agree == false) {
    warnings.add(
        "a sequence fed in chunks differs from the whole: something that is not carried, such as a convolution's "
        "history, reaches across the cut");
  }
  return verification;
}

}  // namespace scanify
