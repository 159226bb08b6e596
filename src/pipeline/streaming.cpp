// What --stream does before the conversion. The rules themselves are in src/stream/.
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/declarations.hpp"
#include "onnx_rewrite/passes/known_branches.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "src/emit/emit_scan.hpp"
#include "src/import/loop/import_loop.hpp"
#include "src/import/loop/stacking.hpp"
#include "src/import/recurrence.hpp"
#include "src/pipeline/describe.hpp"
#include "src/pipeline/stages.hpp"
#include "src/report/json.hpp"
#include "src/stream/stream.hpp"

#include <algorithm>

namespace scanify {
namespace {

/// The Scan takes the Loop's label.
OrDeclined<Patch> loop_as_scan(const Site& site, const Job& job) {
  if (job.kept.contains(site.node)) return Declined{std::string(kKeptByName)};
  try {
    NodeFactory f(site.graph, label_of(site.node));
    OrDeclined<Scan> scan = import_loop(site, f);
    if (!scan) return scan.declined();
    const std::string name = emit_scan(std::move(*scan), f);
    Patch patch = f.take_patch();
    std::ranges::find(patch.nodes, name, &NodeProto::name)->set_name(label_of(site.node));
    return patch;
  } catch (const InputError& error) {
    return Declined{error.what()};
  }
}

/// Returns why the others stay Loops.
std::map<std::string, std::string> loops_to_scans(Job& job) {
  std::map<std::string, std::string> reasons;
  NameSet converted_outputs;
  Graph(job.editor).rewrite([&](const Site& site) -> std::optional<Patch> {
    if (!is_op(site.node, "Loop")) {
      return converted_outputs.contains(input_of(site.node, 0)) ? stack_directly(site) : std::nullopt;
    }
    OrDeclined<Patch> patch = loop_as_scan(site, job);
    if (!patch) {
      reasons[label_of(site.node)] = patch.declined().reason;
      return std::nullopt;
    }
    job.former_loops.insert(label_of(site.node));
    converted_outputs.insert(site.node.output().begin(), site.node.output().end());
    return std::move(*patch);
  });
  return reasons;
}

void report_stream(Job& job, const stream::TimeAxes& time, const stream::Streamed& streamed) {
  Report& report = job.report.draft();
  for (const auto& [owner, state] : streamed.states) report.states.push_back(describe(state, owner));
  report.stream = {time.by_input, streamed.output_axes, streamed.multiple};
  for (const auto& [label, text] : streamed.warnings) job.report.warn(label, text);
  if (streamed.states.empty() && any_node(job.editor.graph().node(), is_recurrence)) {
    job.report.warn(
        "no state is carried, since no layer runs along this axis; --stream may name the batch, and not time");
  }
  auto& entry = *job.editor.model().proto.add_metadata_props();
  entry.set_key(std::string(kStreamKey));
  entry.set_value(stream_description(*report.stream, report.states));
}

}  // namespace

stream::Streamed prepare_and_stream(Job& job, stream::Request request) {
  GraphProto& graph = job.editor.graph();
  const stream::TimeAxes& time = request.time;
  request.may_use_where = job.may_use("Where");
  if (const auto fixed = job.dims.extract(time.dim_name)) request.piece_length = fixed.mapped();

  // A Loop with a frozen count walks its inputs to their end only at that length.
  stream::set_length(graph, time, time.frozen_length);
  prepare(job);
  inline_known_branches(job.editor);
  request.loop_reasons = loops_to_scans(job);
  stream::set_length(graph, time, std::nullopt);
  simplify(job.editor);

  stream::Streamed streamed = stream::stream_model(job.editor, request);
  if (request.piece_length) {
    if (*request.piece_length % streamed.multiple != 0) {
      fail("a piece cannot have {}: the model's strides need a multiple of {}; fix such a length with --dim or --shape",
           counted(*request.piece_length, "step"), streamed.multiple);
    }
    stream::set_length(graph, time, request.piece_length);
    job.dims[time.dim_name] = *request.piece_length;
  }
  clear_unconfirmed_sizes(job.editor);
  fold_constants(job.editor);
  job.has_replaced_nodes = true;
  report_stream(job, time, streamed);
  return streamed;
}

}  // namespace scanify
