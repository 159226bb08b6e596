// The steps of --stream. The rules themselves are in src/dynamic/ and src/stream/.

#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/known_branches.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "src/advice/flags.hpp"
#include "src/dynamic/make_dynamic.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

/// The streaming rules come to a refused node in their own order, so the user hears of the first obstacle of any kind.
stream::Streamed stream_or_refuse(Editor& editor, stream::Request request,
                                  const std::optional<dynamic::Refusal>& refusal, RecurrenceTable& table) {
  request.known_obstacle = [&](const NodeProto& node) -> Obstacle {
    if (refusal && refusal->is_ambiguous && refusal->output == output_of(node, 0)) return Declined{refusal->reason};
    const Recurrence* row = is_op(node, "Loop") ? table.find(node) : nullptr;
    return row != nullptr ? Obstacle(decline("it cannot become a Scan, because {}", row->reason)) : std::nullopt;
  };
  const std::string hint = hint_on_picked_steps(editor, request.time.traced_length);
  request.seems_unrolled = !hint.empty();
  try {
    stream::Streamed streamed = stream::stream_model(editor, request);
    if (refusal) fail("cannot stream {}: {}", refusal->node, refusal->reason);
    return streamed;
  } catch (const InputError& error) {
    fail("{}{}", error.what(), hint);
  }
}

}  // namespace

stream::Streamed stream_along_time(Editor& editor, const ModelInputs& inputs, const stream::Means& means,
                                   const StatePairs& own_states, dynamic::Checks checks, RecurrenceTable& table,
                                   Warnings& warnings) {
  stream::TimeAxes time = inputs.time.value_or(stream::TimeAxes());
  inline_known_branches(editor);
  loops_to_scans(editor, table);
  stream::set_length(editor.graph(), time, std::nullopt);
  dynamic::Outcome freed;
  if (time.traced_length) {
    freed = make_length_dynamic(editor, {time.by_input, *time.traced_length}, checks, warnings);
    time.admitted = {freed.length_multiple(), *time.traced_length};
  }
  editor.prune();
  simplify(editor);

  stream::Streamed streamed =
      stream_or_refuse(editor, {time, inputs.chunk_length, means, own_states}, freed.refusal, table);
  if (inputs.chunk_length.value_or(0) % streamed.report.multiple != 0) {
    fail("a chunk cannot have {}, since the model's strides need a multiple of {}; give that length, as in {}",
         counted(inputs.chunk_length.value_or(0), "step"), streamed.report.multiple,
         flag_text("dim", fmt::format("{}={}", time.dim_name, streamed.report.multiple)));
  }
  if (streamed.report.present) time.by_input[*streamed.report.present] = 0;
  stream::set_length(editor.graph(), time, inputs.chunk_length);
  clear_unconfirmed_sizes(editor);
  fold_constants(editor);

  if (streamed.states.empty() && own_states.empty() && any_node(editor.graph().node(), is_recurrence)) {
    warnings.add("no state is carried, since no layer runs along this axis; --stream may name the batch, and not time");
  }
  return streamed;
}

}  // namespace scanify
