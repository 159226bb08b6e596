// Picks what --verify compares the result with. The comparison itself is in src/verify/.

#include "onnx_rewrite/passes/signature.hpp"
#include "src/emit/emit_loop.hpp"
#include "src/pipeline/stages.hpp"
#include "src/progress.hpp"
#include "src/verify/verify.hpp"

namespace scanify {
namespace {

/// A model that the result is compared with, and the options that describe its inputs.
struct Reference {
  Model model;
  CompareOptions options;
};

/// If the result does many calls in one, this puts the model in a Loop that makes them one by one.
Reference as_called(Reference reference, const Plan& plan) {
  if (!plan.calls) return reference;
  const ManyCalls& calls = *plan.calls;
  raise_to_ir_4(reference.model.proto);
  Editor editor(reference.model);
  const std::vector<std::string> stacked = import_calls(editor, calls, emit_loop);
  editor.finish();
  for (auto& [input, shape] : reference.options.shapes) {
    if (std::ranges::count(stacked, input) == 0) continue;
    shape.emplace(shape.begin(), calls.dim_name);
    if (calls.count) shape[0] = *calls.count;
  }
  return reference;
}

/// The options for running `EarlierModels::prepared`, whose inputs are fixed already.
CompareOptions without_choices_of_inputs(CompareOptions options) {
  options.dims.clear();
  options.shapes.clear();
  options.set.clear();
  return options;
}

/// The original cannot be compared with the result at once if it lacks the states that are exposed, or if it does not
/// take the length of the result or of the user's data.
bool needs_two_comparisons(const Plan& plan) {
  const bool has_data = !plan.comparison.inputs.empty() || !plan.comparison.samples.empty();
  const auto has_another_length = [&](const FreedSize& size) {
    return !size.is_a_batch() && (size.number || has_data);
  };
  return plan.exposed || std::ranges::any_of(plan.freed, has_another_length);
}

/// The original, for any number of rows if the result takes that.
Reference original_for_all_rows(const EarlierModels& earlier, CompareOptions options) {
  if (!earlier.batch) return {earlier.original, options};
  for (const auto& [input, axis] : earlier.batch->inputs) {
    if (options.shapes.contains(input)) options.shapes.at(input).at(axis) = earlier.batch->dim_name;
  }
  return {row_by_row(earlier.original, *earlier.batch), options};
}

/// Compares a model with the original, which takes only the sizes that were traced.
Verification compare_with_original(const Reference& original, const Model& model, const EarlierModels& earlier,
                                   const Plan& plan, ConversionDetails details) {
  details.runs_in_a_new_loop = details.does_many_calls || earlier.batch.has_value();
  std::vector<std::string> notes;
  if (earlier.batch) notes.emplace_back("the original takes one row, so it ran on each row alone");
  for (const FreedSize& size : plan.freed) {
    if (size.is_a_batch()) continue;
    notes.push_back(
        fmt::format("the original takes only the traced length of {}, so it was compared at no other", size.traced));
  }
  Verification verification = compare_models(original.model, model, original.options, &details);
  verification.notes.insert(verification.notes.begin(), notes.begin(), notes.end());
  return verification;
}

Verification compare_through(const Model& prepared, const EarlierModels& earlier, const Model& result, const Plan& plan,
                             const ConversionDetails& details) {
  const CompareOptions& given = plan.comparison;
  const Reference original = original_for_all_rows(
      earlier, {.dims = given.dims, .shapes = given.shapes, .set = given.set, .progress = given.progress});
  Verification first =
      compare_with_original(original, prepared, earlier, plan, {.is_dequantized = details.is_dequantized});
  if (!first.passed) return first;
  const Reference copy = as_called({prepared, without_choices_of_inputs(given)}, plan);
  Verification second = compare_models(copy.model, result, copy.options, &details);
  second.notes.insert(second.notes.begin(), first.notes.begin(), first.notes.end());
  second.notes.insert(second.notes.begin(),
                      "the original agrees on made-up inputs with a copy that was only rolled and freed; these figures "
                      "compare the result with that copy");
  return second;
}

Verification compare_result(const EarlierModels& earlier, const Model& result, const Plan& plan,
                            const ConversionDetails& details) {
  if (earlier.prepared && needs_two_comparisons(plan)) {
    return compare_through(*earlier.prepared, earlier, result, plan, details);
  }
  return compare_with_original(as_called(original_for_all_rows(earlier, plan.comparison), plan), result, earlier, plan,
                               details);
}

/// Fixed integers that may run on a processor must also pass in the kernels that ONNX Runtime fuses them into.
bool is_for_the_optimizer_too(const Model& result, const Plan& plan) {
  constexpr int kMostNodes = 3000;  // The optimizer takes minutes on many more.
  return plan.fixed_integers && plan.runtime.has(Target::kEveryOperator) &&
         plan.runtime.may_have(Fault::saturates_8_bit_products) && result.proto.graph().node_size() <= kMostNodes;
}

}  // namespace

std::unique_ptr<ModelPair> pair_to_calibrate_with(const Model& model, const EarlierModels& earlier, const Plan& plan,
                                                  const ConversionDetails& details) {
  const Reference reference =
      as_called({earlier.prepared.value_or(earlier.original),
                 earlier.prepared ? without_choices_of_inputs(plan.comparison) : plan.comparison},
                plan);
  return std::make_unique<ModelPair>(reference.model, model, reference.options, &details);
}

Verification verify(const EarlierModels& earlier, const Model& result, const Plan& plan,
                    const ConversionDetails& details, const std::optional<ChunkAnalysis>& exposure,
                    Warnings& warnings) {
  show_progress(plan.comparison.progress, "verifying");
  Verification verification = compare_result(earlier, result, plan, details);
  if (verification.passed && is_for_the_optimizer_too(result, plan)) {
    ConversionDetails optimized = details;
    optimized.runs_as_written = false;
    optimized.samples = nullptr;
    Verification second = compare_result(earlier, result, plan, optimized);
    if (!second.passed) {
      second.failure = "with ONNX Runtime's optimizer on, " + second.failure;
      return second;
    }
  }
  if (plan.calls) {
    verification.notes.emplace_back("the original was called once for each entry, with its states fed back");
  }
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
