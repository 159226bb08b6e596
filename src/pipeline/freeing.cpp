// The steps of freeing a traced size. src/dynamic/ has the rules for a length, and onnx_rewrite/batching/ for a batch.

#include "onnx_rewrite/batching/batch_model.hpp"
#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/known_branches.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "src/free/unit_axis.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

std::string first_axis_text(const FreedSize& size) {
  return fmt::format("axis {} of input {}", size.axes.begin()->second, quote(size.axes.begin()->first));
}

/// Frees one after the other. While the pass works on one, the constants still hold the traced sizes of the later ones.
void free_lengths(Editor& editor, const std::vector<FreedSize>& lengths, Warnings& warnings) {
  for (const FreedSize& length : lengths) {
    declare_size(editor.graph(), length, std::nullopt);
    if (const auto refusal =
            make_length_dynamic(editor, {length.axes, length.traced}, dynamic::Checks::all, warnings)) {
      fail("cannot free {}, because of {}: {}{}", first_axis_text(length), refusal->node, refusal->reason,
           hint_on_picked_steps(editor, length.traced));
    }
  }
}

/// The rows go into the axis that the batch was followed to, or else into one of size 1 next to them, or else in front.
RowLayout layout_of_output(const Rows& rows, std::optional<int64_t> followed_axis) {
  if (followed_axis && *followed_axis < rows.rank() && rows.shape[*followed_axis] == 1) {
    return RowLayout::folded(*followed_axis);
  }
  const Ints nearby = rows.nearby_unit_axes();
  if (!nearby.empty()) return RowLayout::folded(nearby[0]);
  return rows.rank() > 1 && rows.shape[0] == 1 ? RowLayout::folded(0) : RowLayout::own_axis(0);
}

BatchOfRows free_batch(Editor& editor, const FreedSize& batch, const std::map<std::string, int64_t>& followed) {
  const auto choose = [&](const std::string& output, const Rows& rows) {
    return layout_of_output(rows, followed.contains(output) ? std::optional(followed.at(output)) : std::nullopt);
  };
  try {
    return {batch.name, batch.axes, batch_model(editor, batch.axes, batch.name, choose)};
  } catch (const InputError& error) {
    fail("cannot free {}, because of {}; export the model with a dynamic batch", first_axis_text(batch), error.what());
  }
}

FreedSizeReport report_on(const FreedSize& size, const std::optional<BatchOfRows>& batch) {
  FreedSizeReport report{size.is_a_batch() ? "batch" : "length", size.traced, size.name, size.axes};
  if (size.number) report.size = *size.number;
  if (!size.is_a_batch() || !batch) return report;
  for (const auto& [output, rows] : batch->outputs) {
    if (!rows.layout.is_shared()) report.outputs[output] = rows.layout.axis;
  }
  return report;
}

}  // namespace

std::optional<dynamic::Refusal> make_length_dynamic(Editor& editor, const dynamic::TracedDim& dim,
                                                    dynamic::Checks checks, Warnings& warnings) {
  editor.names().make_unique(editor.graph());
  editor.spare_nothing();
  fold_stored_values(editor);
  editor.prune();
  const dynamic::Outcome outcome = dynamic::make_dynamic(editor, dim, checks);
  for (const std::string& label : outcome.guessed_nodes) {
    warnings.add(
        label, fmt::format("a constant that fits the traced length of {} was taken to follow the length", dim.length));
  }
  return outcome.refusal;
}

FreedSizes free_traced_sizes(Editor& editor, const Plan& plan, ModelInputs& inputs, RecurrenceTable& table,
                             Warnings& warnings) {
  if (plan.freed.empty()) return {};
  for (const FreedSize& size : plan.freed) declare_size(editor.graph(), size, size.traced);
  std::vector<FreedSize> lengths = plan.freed;
  std::erase_if(lengths, std::mem_fn(&FreedSize::is_a_batch));
  if (inputs.time && inputs.time->traced_length) {
    lengths.insert(lengths.begin(), {inputs.time->by_input, *inputs.time->traced_length, inputs.time->dim_name});
    inputs.time->traced_length.reset();
  }
  inline_known_branches(editor);
  loops_to_scans(editor, table);

  const auto batch = std::ranges::find_if(plan.freed, &FreedSize::is_a_batch);
  const auto followed =
      batch != plan.freed.end() ? follow_batch_axis(editor, batch->axes) : std::map<std::string, int64_t>();
  free_lengths(editor, lengths, warnings);
  if (!lengths.empty()) forget_stale_sizes(editor);
  editor.prune();
  simplify(editor);
  FreedSizes freed;
  if (batch != plan.freed.end()) freed.batch = free_batch(editor, *batch, followed);
  editor.prune();
  forget_stale_sizes(editor);
  fold_constants(editor);
  for (const FreedSize& size : plan.freed) freed.reports.push_back(report_on(size, freed.batch));
  return freed;
}

void fix_freed_sizes(Editor& editor, const Plan& plan, ModelInputs& inputs) {
  if (std::ranges::none_of(plan.freed, [](const FreedSize& size) { return size.number.has_value(); })) return;
  for (const FreedSize& size : plan.freed) {
    if (size.number) declare_size(editor.graph(), size, inputs.dims[size.name] = *size.number);
  }
  inputs.had_dynamic_dims = true;
  {
    Scope scope(editor);
    fix_declared_sizes(scope, inputs.dims);
  }
  fold_constants(editor);
}

}  // namespace scanify
