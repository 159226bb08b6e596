// The steps of --stream. The rules themselves are in src/dynamic/ and src/stream/.

#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/known_branches.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "src/dynamic/make_dynamic.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

/// Whether many Gathers read one value, as each step of a recurrence does that was written out.
bool picks_steps_one_by_one(const GraphProto& graph) {
  constexpr int kMany = 8;
  std::unordered_map<std::string_view, int> gathers;
  return std::ranges::any_of(graph.node(), [&](const NodeProto& node) {
    return is_op(node, "Gather") && ++gathers[input_of(node, 0)] == kMany;
  });
}

/// Returns the first node that cannot follow another length, if there is one.
std::optional<dynamic::Refusal> make_length_dynamic(Editor& editor, const stream::TimeAxes& time,
                                                    dynamic::Factors factors, Warnings& warnings) {
  if (!time.traced_length) return std::nullopt;
  const dynamic::Outcome outcome = dynamic::make_dynamic(editor, {time.by_input, *time.traced_length}, factors);
  for (const std::string& label : outcome.guessed_nodes) {
    warnings.add(label, fmt::format("a constant that fits the traced length of {} was taken to follow the length",
                                    *time.traced_length));
  }
  return outcome.refusal;
}

/// The streaming rules come to a refused node in their own order, so the user hears of the first obstacle of any kind.
stream::Streamed stream_or_refuse(Editor& editor, stream::Request request,
                                  const std::optional<dynamic::Refusal>& refusal, RecurrenceTable& table) {
  request.known_obstacle = [&](const NodeProto& node) -> Obstacle {
    if (refusal && refusal->is_ambiguous && refusal->output == output_of(node, 0)) return Declined{refusal->reason};
    const Recurrence* row = is_op(node, "Loop") ? table.find(node) : nullptr;
    return row != nullptr ? Obstacle(decline("it cannot become a Scan, because {}", row->reason)) : std::nullopt;
  };
  try {
    stream::Streamed streamed = stream::stream_model(editor, request);
    if (refusal) fail("cannot stream the node that gives {}: {}", quote(refusal->output), refusal->reason);
    return streamed;
  } catch (const InputError& error) {
    if (!request.time.traced_length || !picks_steps_one_by_one(editor.graph())) throw;
    fail(
        "{}\n  The model seems to pick its steps one by one, as when an exporter writes out a loop over a cell. Export "
        "that as an RNN, GRU or LSTM layer, or as a Loop.",
        error.what());
  }
}

}  // namespace

stream::Streamed stream_along_time(Editor& editor, const ModelInputs& inputs, const Target& runtime,
                                   dynamic::Factors factors, RecurrenceTable& table, Warnings& warnings) {
  const stream::TimeAxes time = inputs.time.value_or(stream::TimeAxes());
  inline_known_branches(editor);
  loops_to_scans(editor, table);
  stream::set_length(editor.graph(), time, std::nullopt);
  editor.prune();
  simplify(editor);

  const std::optional<dynamic::Refusal> refusal = make_length_dynamic(editor, time, factors, warnings);
  stream::Streamed streamed =
      stream_or_refuse(editor, {time, inputs.chunk_length, runtime.has("Where")}, refusal, table);
  if (inputs.chunk_length.value_or(0) % streamed.multiple != 0) {
    fail("a chunk cannot have {}: the model's strides need a multiple of {}; fix such a length with --dim or --shape",
         counted(inputs.chunk_length.value_or(0), "step"), streamed.multiple);
  }
  stream::set_length(editor.graph(), time, inputs.chunk_length);
  clear_unconfirmed_sizes(editor);
  fold_constants(editor);

  if (streamed.states.empty() && any_node(editor.graph().node(), is_recurrence)) {
    warnings.add("no state is carried, since no layer runs along this axis; --stream may name the batch, and not time");
  }
  return streamed;
}

}  // namespace scanify
