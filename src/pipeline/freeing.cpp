// The steps of freeing a traced size. src/dynamic/ has the rules for a length, and onnx_rewrite/batching/ for a batch.

#include "onnx_rewrite/batching/batch_model.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/known_branches.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "src/free/follow_axis.hpp"
#include "src/free/remainder.hpp"
#include "src/pipeline/stages.hpp"
#include "src/state/likely_pairs.hpp"

namespace scanify {
namespace {

std::string first_axis_text(const FreedSize& size) {
  return fmt::format("axis {} of input {}", size.axes.begin()->second, quote(size.axes.begin()->first));
}

std::string hint_on_equal_lengths(const FreedSize& length, const std::vector<FreedSize>& all) {
  if (std::ranges::count(all, length.traced, &FreedSize::traced) < 2) return "";
  return fmt::format("\n  Another length was traced at {} too. If the two are always equal, give them one name.",
                     length.traced);
}

/// Frees one after the other. While the pass works on one, the constants still hold the traced sizes of the later ones.
/// Returns what must be checked as the model runs. For a stream, its caller checks that.
std::vector<Remainder> free_lengths(Editor& editor, const std::vector<FreedSize>& lengths,
                                    std::optional<stream::TimeAxes>& time, Warnings& warnings) {
  std::vector<Remainder> remainders;
  for (const FreedSize& length : lengths) {
    declare_size(editor.graph(), length, std::nullopt);
    const dynamic::Outcome outcome =
        make_length_dynamic(editor, {length.axes, length.traced}, dynamic::Checks::all, warnings);
    if (const std::optional<dynamic::Refusal>& refusal = outcome.refusal) {
      fail("cannot free {}, because of {}: {}{}{}", first_axis_text(length), refusal->node, refusal->reason,
           hint_on_picked_steps(editor, length.traced), hint_on_equal_lengths(length, lengths));
    }
    const bool is_streamed = time && time->by_input == length.axes;
    if (is_streamed) time->admitted = {outcome.length_multiple(), length.traced};
    if (is_streamed || outcome.length_multiple() == 1) continue;
    const Remainder remainder{length, outcome.stride};
    const std::string text = fmt::format("must be {}, as the traced length was: {} may hold for no other",
                                         remainder.text(), outcome.bound_to_remainder);
    if (!length.number) {
      warnings.add(fmt::format("{} {}, so the result fails on any other", length.name, text));
      remainders.push_back(remainder);
    } else if (!remainder.holds_for(*length.number)) {
      fail("{} cannot be {}. It {}", first_axis_text(length), *length.number, text);
    }
  }
  return remainders;
}

/// Fails if a node runs along the axis, since that makes it one step of time.
std::map<std::string, int64_t> follow_batch_axis(Editor& editor, const std::map<std::string, int64_t>& axes) {
  return follow_axis(editor, axes, [&](const NodeProto& node, const std::string& input) {
    const std::string pairs = flags_for_states(likely_state_pairs(editor));
    fail("cannot free axis {} of input {}: {} runs along it, so it is one step of time and no batch\n  {}",
         axes.at(input), quote(input), node_text(node),
         pairs.empty()
             ? "Free the axis that holds the batch, or export the model with more steps."
             : "To give the model many steps in one call, leave out that --shape, and use --sequence " + pairs);
  });
}

/// The rows go into the axis that the batch was followed to, or else into the nearest of size 1, or else in front.
RowLayout layout_of_output(const Rows& rows, std::optional<int64_t> followed_axis) {
  if (followed_axis && *followed_axis < rows.rank() && rows.shape[*followed_axis] == 1) {
    return RowLayout::folded(*followed_axis);
  }
  const Ints nearby = rows.nearby_unit_axes();
  if (!nearby.empty()) return RowLayout::folded(nearby[0]);
  // A last axis of size 1 is more likely a single feature.
  for (int64_t axis = 0; axis + 1 < rows.rank(); ++axis) {
    if (rows.shape[axis] == 1) return RowLayout::folded(axis);
  }
  return RowLayout::own_axis(0);
}

BatchOfRows free_batch(Editor& editor, const FreedSize& batch, const std::map<std::string, int64_t>& followed,
                       Warnings& warnings) {
  for (const auto& [input, output] : likely_state_pairs(editor)) {
    if (batch.axes.contains(input)) continue;
    warnings.add(
        input,
        "this input seems to be a state, but all rows share it; to feed it back, name the batch in its --shape too");
  }
  const auto choose = [&](const std::string& output, const Rows& rows) {
    const RowLayout layout =
        layout_of_output(rows, followed.contains(output) ? std::optional(followed.at(output)) : std::nullopt);
    if (!layout.is_folded()) warnings.add(output, "this output has no axis for a batch, so it gets a new first one");
    return layout;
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

dynamic::Outcome make_length_dynamic(Editor& editor, const dynamic::TracedDim& dim, dynamic::Checks checks,
                                     Warnings& warnings) {
  editor.names().make_unique(editor.graph());
  editor.spare_nothing();
  fold_stored_values(editor);
  editor.prune();
  dynamic::Outcome outcome = dynamic::make_dynamic(editor, dim, checks);
  for (const std::string& label : outcome.guessed_nodes) {
    warnings.add(label, fmt::format("a constant that fits the traced length of {} was taken to follow the length; "
                                    "check the result at another one",
                                    dim.length));
  }
  return outcome;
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
  const std::vector<Remainder> remainders = free_lengths(editor, lengths, inputs.time, warnings);
  if (!lengths.empty()) forget_stale_sizes(editor);
  editor.prune();
  simplify(editor);
  FreedSizes freed;
  if (batch != plan.freed.end()) freed.batch = free_batch(editor, *batch, followed, warnings);
  editor.prune();
  forget_stale_sizes(editor);
  fold_constants(editor);
  for (const Remainder& remainder : remainders) check_at_run_time(editor, remainder);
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
