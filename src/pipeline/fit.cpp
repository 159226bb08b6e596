// The passes over the whole model that follow the conversion: simplifying, respelling, and lowering the opset.

#include "onnx_rewrite/file/save.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/opset/lower_opset.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "onnx_rewrite/passes/undone_moves.hpp"
#include "onnx_rewrite/spellings/respell.hpp"
#include "src/emit/native/guards.hpp"
#include "src/import/layer/layer.hpp"
#include "src/pipeline/job.hpp"
#include "src/target/onnxruntime/dequantize.hpp"
#include "src/target/onnxruntime/inferred_sizes.hpp"

namespace scanify {
namespace {

void respell_for_the_result(Job& job) {
  if (!job.target && !job.lowers_opset()) return;
  const Accepts accepts = [&](const NodeProto& node, Graph& graph) { return job.may_be_in_result(node, graph); };
  respell(job.editor, accepts);
  if (job.target) merge_reshapes(job.editor, accepts);
}

bool guard_new_layers(Job& job) {
  const native::Guards guards{job.guards_layers_against(Fault::layers_drop_nan),
                              job.guards_layers_against(Fault::layers_abort_when_empty)};
  if (job.new_layers.empty() || !(guards.passes_nan_on || guards.fails_when_empty)) return false;
  Graph(job.editor, kTrustOnlyFixedSizes).rewrite_nested([&](const Site& site) {
    const bool is_new =
        is_layer(site.node) && job.new_layers.contains(job.editor.names().original(label_of(site.node)));
    return is_new ? std::optional(native::guarded_layer(site, guards)) : std::nullopt;
  });
  return true;
}

/// These come after simplifying, which would take some of them for idle work. Returns whether it added any.
bool add_guards(Job& job, for_onnxruntime::PaddedPools& padded_pools) {
  const bool moves_to_opset_10 = job.final_opset == 10 && job.input_opset != 10;
  bool has_added = guard_new_layers(job);
  has_added |= job.guards_against(Fault::fuses_pad_into_max_pool) && padded_pools.keep_new_ones_apart();
  has_added |= moves_to_opset_10 && job.guards_against(Fault::trusts_inferred_sizes) &&
               for_onnxruntime::hide_the_ends_of_slices(job.editor);
  job.has_guards |= has_added;
  return has_added;
}

void lower_to_final_opset(Job& job) {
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

void fit_to_the_runtime(Job& job, for_onnxruntime::PaddedPools& padded_pools) {
  bool has_new_nodes = false;
  if (job.simplifies() || job.lowers_opset() || !job.new_layers.empty()) {
    for_onnxruntime::DequantizeReaders dequantize_readers(job.editor, job.dequantized_weights);
    if (!job.new_layers.empty() || job.has_merged_nodes) skip_undone_moves(job.editor);
    if (job.simplifies()) simplify(job.editor);
    respell_for_the_result(job);
    has_new_nodes = dequantize_readers.keep_new_ones_exact();
  }
  has_new_nodes |= add_guards(job, padded_pools);
  if (has_new_nodes) respell_for_the_result(job);
  // Simplifying leaves nothing unread.
  if (job.lowers_opset() || job.target || has_new_nodes || (!job.new_layers.empty() && !job.simplifies())) {
    job.editor.prune();
  }
  if (job.target) require_supported(job, *job.target);  // While the nodes are as the target's restrictions saw them.
  if (job.lowers_opset()) lower_to_final_opset(job);
  job.editor.constants().place(job.editor.model());
  if (job.target && job.target->needs_single_file && !keep_data_inside(job.editor.model())) {
    fail("{} reads no external data, and the result passes the 2 GiB of one file", quote(job.target->name));
  }
}

}  // namespace scanify
