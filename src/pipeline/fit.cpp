// The passes over the whole model that follow the conversion: simplifying, respelling, and lowering the opset.

#include <algorithm>

#include "onnx_rewrite/analysis/slice.hpp"
#include "onnx_rewrite/file/save.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/opset/lower_opset.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "onnx_rewrite/passes/undone_moves.hpp"
#include "onnx_rewrite/spellings/respell.hpp"
#include "src/pipeline/job.hpp"
#include "src/target/onnxruntime/dequantize.hpp"

namespace scanify {
namespace {

void respell_for_the_result(Job& job) {
  if (!job.target && !job.lowers_opset()) return;
  const Accepts accepts = [&](const NodeProto& node, Graph& graph) { return job.may_be_in_result(node, graph); };
  respell(job.editor, accepts);
  if (job.target) merge_reshapes(job.editor, accepts);
}

void report_unsupported(Job& job, const Target& target) {
  std::map<std::string, int64_t> by_cause;
  const auto note = [&](const Site& site) {
    const Obstacle obstacle = target.obstacle(site.node, site.graph);
    if (!obstacle) return;
    ++job.report.draft().unsupported[site.node.op_type()];
    ++by_cause[printable(site.node.op_type() + (obstacle->reason.empty() ? "" : " with " + obstacle->reason))];
  };
  visit_nodes(job.editor, note, kTrustOnlyFixedSizes);
  std::vector<std::string> causes;
  for (const auto& [cause, count] : by_cause) causes.push_back(fmt::format("{} ({})", cause, count));

  Scope scope(job.editor);
  const std::string flags = flags_to_fix(kUnknown, scope, " ");
  if (!causes.empty()) {
    std::string advice = flags.empty() ? "" : "; fixed sizes may help: " + flags;
    if (by_cause.contains("If")) advice += "; --set INPUT=VALUE removes an If that an input decides";
    job.report.warn(fmt::format("the result still has what {} does not run: {}{}", quote(target.name),
                                fmt::join(causes, ", "), advice));
  }
  if (target.needs_fixed_shapes && !flags.empty()) {
    job.report.warn(fmt::format("{} needs inputs of fixed shapes; give {}", quote(target.name), flags));
  }
}

void warn_of_slices_at_opset_10(Job& job) {
  const auto check = [&](const Site& site) {
    const auto cuts_a_free_axis = [&](const AxisSlice& slice) {
      const Size size = site.graph.fact(input_of(site.node, 0)).dim(slice.axis.if_known().value_or(0));
      return !is_known(size) && !slice.takes_all(size) && !slice.reverses_all();
    };
    if (std::ranges::none_of(read_slice(site.node, site.graph), cuts_a_free_axis)) return;
    job.report.warn(label_of(site.node),
                    "at opset 10 ONNX infers that a Slice keeps a free size, so ONNX Runtime may fail; fix the sizes, "
                    "or use opset 9 or 11");
  };
  visit_nodes(job.editor, check);
}

void lower_to_final_opset(Job& job) {
  if (job.final_opset == 10) warn_of_slices_at_opset_10(job);
  try {
    lower_opset(job.editor, job.final_opset);
  } catch (const InputError&) {
    // It was raised only for the conversion, and nothing says that the runtime cannot take that.
    if (job.final_opset < job.input_opset || job.target) throw;
    job.report.warn(
        fmt::format("the result has opset {}, since it cannot be spelled at {}", job.editor.opset(), job.final_opset));
  }
}

}  // namespace

void fit_to_the_runtime(Job& job) {
  const bool has_old_reader = job.lowers_opset() || job.target;
  for_onnxruntime::DequantizeReaders dequantize_readers(job.editor, job.dequantized_weights);
  if (!job.new_layers.empty() || job.has_merged_nodes) skip_undone_moves(job.editor);
  if (job.simplifies()) simplify(job.editor);
  respell_for_the_result(job);
  const bool has_new_readers = dequantize_readers.keep_new_ones_exact();
  if (has_new_readers) respell_for_the_result(job);
  if (has_old_reader || has_new_readers || !job.simplifies()) job.editor.prune();  // Simplifying leaves nothing unread.
  if (job.target) report_unsupported(job, *job.target);  // While the nodes are as the target's restrictions saw them.
  if (job.lowers_opset()) lower_to_final_opset(job);
  job.editor.constants().place(job.editor.model());
  if (has_old_reader) match_ir_version(job.editor.model().proto);
  if (job.target && job.target->needs_single_file && !keep_data_inside(job.editor.model())) {
    fail("{} reads no external data, and the result passes the 2 GiB of one file", quote(job.target->name));
  }
}

}  // namespace scanify
