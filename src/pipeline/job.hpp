// The steps of a conversion, and what they share. Each applies the options and fills in the report; the rewrites
// themselves are in the other folders.
#pragma once

#include <algorithm>

#include "onnx_rewrite/rewrite/graph.hpp"
#include "scanify/options.hpp"
#include "src/emit/unroll.hpp"
#include "src/flags.hpp"
#include "src/pipeline/selection.hpp"
#include "src/report/builder.hpp"
#include "src/scan/int8/seen_rows.hpp"
#include "src/stream/stream.hpp"
#include "src/target/onnxruntime/padded_pools.hpp"
#include "src/target/target.hpp"

namespace scanify {

inline constexpr int kOldestOpset = 7;
// The first opsets with Scan, with DequantizeLinear, and with DynamicQuantizeLinear.
inline constexpr int kScanOpset = 9;
inline constexpr int kDequantizeOpset = 10;
inline constexpr int kInt8Opset = 11;
// The first with Range, and with negative indices in a Gather.
inline constexpr int kStreamOpset = 11;

/// The location and the label of a node.
using NodeAddress = std::pair<std::string, std::string>;

/// The number of steps of each layer and Scan, if value_info is right. A wrong one makes the unrolled model fail
/// loudly, which does not hold for any other declared size.
using DeclaredLengths = std::map<NodeAddress, int64_t>;

struct Job {
  Job(Model& model, Dims dims, const Options& options, ReportBuilder& report);

  bool fixes_sizes() const { return !options.dims.empty() || !options.shapes.empty() || !options.set.empty(); }
  bool unrolls() const { return form == Form::unroll; }
  bool quantizes() const { return options.quantize != Quantize::none; }
  bool streams() const { return !options.stream.empty(); }
  bool converts_loops() const { return scanify::converts_loops(options); }
  bool asks_for_native() const { return options.to == Form::native; }
  /// Whether layers stay, and Loops and Scans become layers, where the runtime runs those.
  bool prefers_native() const;
  bool simplifies() const { return options.simplify || unrolls() || target || !options.set.empty() || streams(); }
  /// With no target, the result may hold any operator.
  bool may_use(const std::string& op_type) const { return !target || target->has(op_type); }
  bool may_use_all(const std::ranges::range auto& op_types) const {
    return std::ranges::all_of(op_types, [&](const char* op_type) { return may_use(op_type); });
  }
  /// With no target, the result is for ONNX Runtime.
  bool guards_against(Fault fault) const { return !target || target->may_have(fault); }
  /// --to native alone gives the bare operator.
  bool guards_layers_against(Fault fault) const { return target && target->may_have(fault); }
  bool lowers_opset() const { return final_opset < editor.opset(); }
  /// Whether `form` is the user's choice, and not the target's.
  bool is_form_given() const {
    return !target || (!asks_for_native() && (options.is_form_given || options.to != Form::scan));
  }
  /// Before opset 9 a Scan had a batch axis, and is left alone. Only the other forms, which must remove every Scan,
  /// fail on it.
  bool may_change_existing_scans() const {
    const bool has_flag = quantizes() || options.expose_state || target || streams() || asks_for_native();
    return form != Form::scan || (has_flag && input_opset >= kScanOpset);
  }
  /// Whether the result may hold the nodes that make a new layer pass NaN on.
  bool can_guard_against_nan() const;
  /// Whether 8-bit weights can be multiplied as they are.
  bool has_integer_products() const;
  /// Whether the target runs the node right, and the final opset has it.
  bool may_be_in_result(const NodeProto& node, Graph& graph) const;
  /// Why an RNN, GRU or LSTM node should not be in the result. With no target, ONNX Runtime decides.
  Obstacle why_not_native(const NodeProto& layer, Graph& graph) const;
  /// The indices in the report of the recurrences that an emitted node was made of.
  std::vector<size_t> entries_of(const NodeProto& node);

  Editor editor;
  int input_opset = editor.opset();
  Dims dims;  // Those that --dim and --shape have fixed in the inputs.
  const Options& options;
  ReportBuilder& report;
  std::optional<Target> target;
  Form form = asks_for_native() ? Form::scan : options.to;  // Of what is not native.
  int final_opset = input_opset;  // `prepare` settles it, and raises the model at least that far.
  Inlined inlined;
  Selection kept;
  Unroller unroller;
  DeclaredLengths declared_lengths;
  const SeenRowsByMatrix* seen_rows = nullptr;  // On the samples, if the weights are to be calibrated.

  /// Without --loops: the entry that each Loop would get with it.
  std::map<NodeAddress, NodeReport> entries_with_loops;
  /// The indices in the report of the recurrences that were replaced by a patch.
  std::set<size_t> replaced_entries;
  /// From the original label of an emitted node to that index.
  std::multimap<std::string, size_t> entries_by_new_node;
  /// The indices in the report of the layers for which ONNX Runtime has a kernel that is faster than a Scan.
  std::set<size_t> entries_with_fast_kernel;
  /// The values that --quantize has put behind a DequantizeLinear.
  NameSet dequantized_weights;
  /// The labels of the Scans that were Loops before the model was streamed.
  NameSet former_loops;
  /// The labels of the layers that were made of Scans. A patch may also hold the user's own, moved out of a body.
  NameSet new_layers;
  bool had_free_sizes = false;  // In the inputs, before --dim, --shape and --set.
  /// The labels of the recurrences that have an exposed state, and of those whose states all reach the caller.
  NameSet with_exposed_state;
  NameSet with_all_states_carried;

  bool has_replaced_nodes = false;
  bool has_guards = false;  // Against a fault of the runtime.
  bool has_merged_nodes = false;
  bool has_invalid_node = false;
};

/// Inlines the functions that later steps must see into, raises the opset as far as they need, corrects the declared
/// shapes and, if the model is to be simplified, folds its constants.
void prepare(Job& job);

/// The same, and then makes the model take its inputs piece by piece. Its Loops become Scans for that, and its other
/// recurrences stay the nodes they are.
stream::Streamed prepare_and_stream(Job& job, stream::Request request);

/// What --stream makes of a copy of the model. It fails as that flag would.
stream::Streamed try_streaming(Model model, const Options& options);

/// For --expose-state with no names. Fails unless the states that are carried are all that a piece of the original
/// needs of the pieces before it.
void require_exposed_states_to_suffice(Model original, const Job& job);

/// The number of steps of a layer or a Scan. Unknown for any other node.
Size steps_of_recurrence(const Site& site);

/// Before stale sizes are cleared: notes each declared length that is also a fixed size of the inputs.
void note_plausible_lengths(Job& job);

/// Finds the declared lengths, and refuses nested Scans that would pass the limit on nodes. The inner ones are unrolled
/// first, so the Unroller would meet that limit only after most of the work.
void plan_unrolling(Job& job);

/// Imports each recurrence, transforms its Scans, and emits them.
void convert_recurrences(Job& job);

/// Reports the nodes of which pruning has left nothing.
void report_removed(Job& job);

/// Merges the new Scans where that is faster, and makes one layer of two new ones that run in opposite directions.
void merge_side_by_side(Job& job);

/// A runtime checks every branch as it loads a model, also one that no run takes. So this fails if the sizes that were
/// fixed do not fit one.
void require_valid_branches(Job& job);

/// Simplifies the converted model, respells what the target lacks, and lowers the opset, as far as each is asked for.
/// Adds the guards against the runtime's faults.
void fit_to_the_runtime(Job& job, for_onnxruntime::PaddedPools& padded_pools);

/// Lists what the target does not run. Fails on it, unless the runtime has a fallback or the user allows it.
void require_supported(Job& job, const Target& target);

/// Keeps true what the file says beside its nodes: annotations, training and the description of a stream.
void update_descriptions(Job& job, const Model& original);

/// In a small 8-bit model, the names of the new values would take as much room as the weights.
void shorten_new_names(Job& job, const Model& original);

/// Counts the result's nodes, and warns if they are many.
void report_operators(Job& job);

/// Says what the Scans of layers may meet in a runtime.
void report_on_scans(Job& job);

/// Warns of each flag that found nothing to act on.
void report_idle_flags(Job& job);

}  // namespace scanify
