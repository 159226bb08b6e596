// The steps of --sequence. The import is in src/import/calls.cpp, and the transform in src/hoist/.

#include <algorithm>

#include "src/advice/control_inputs.hpp"
#include "src/advice/flags.hpp"
#include "src/emit/emit_loop.hpp"
#include "src/emit/emit_scan.hpp"
#include "src/hoist/hoist.hpp"
#include "src/pipeline/stages.hpp"
#include "src/scan/body.hpp"
#include "src/state/likely_pairs.hpp"

namespace scanify {
namespace {

/// A model with no states is fine, but they are never guessed.
void require_named_states(Editor& editor, const Plan& plan, Warnings& warnings) {
  if (!plan.states.empty() || plan.is_stateless) return;
  if (const LikelyPairs pairs = likely_state_pairs(editor); !pairs.empty()) {
    fail(
        "--sequence needs to know which outputs are fed back as inputs. If none is, add --stateless. "
        "Otherwise check these likely pairs, and add them: {}",
        flags_for_states(pairs));
  }
  if (editor.graph().input_size() > 1) {
    warnings.add("no input seems to be a state, so nothing is fed back; if one is, name it with --state IN=OUT");
  }
}

/// ONNX Runtime plans a Scan by the shapes that it infers, and a Loop by those that come.
bool has_certain_shapes(Scan& loop, NodeFactory& f) {
  Body body(loop, f);
  const auto is_disputed = [&](const NodeProto& node) {
    return body.fact(output_of(node, 0)).runtimes_disagree_on_shape();
  };
  return std::ranges::none_of(loop.body, is_disputed) &&
         std::ranges::all_of(loop.outputs, [](const Scan::ScannedTensor& output) { return output.fact.rank() >= 0; });
}

/// ONNX Runtime fails to load some models from memory if a body reads the weights of the graph around it. The pool puts
/// each of its constants into the innermost graph that has all its readers.
void give_loops_their_weights(Editor& editor) {
  Scope scope(editor);
  Renames pooled;
  for (const NodeProto& node : editor.graph().node()) {
    for (const std::string& name : subgraphs(node).empty() ? std::vector<std::string>() : reads(node)) {
      const std::optional<Tensor> stored = scope.defines(name) ? scope.stored(name) : std::nullopt;
      if (stored) pooled[name] = editor.constants().add(*stored, name);
    }
  }
  for (NodeProto& node : *editor.graph().mutable_node()) rename_values(node, pooled);
}

}  // namespace

SequenceReport do_many_calls_in_one(Editor& editor, const Plan& plan, const ManyCalls& calls, RecurrenceTable& table,
                                    Warnings& warnings) {
  require_named_states(editor, plan, warnings);
  loops_to_scans(editor, table);
  // Over many calls no convolution is short.
  std::set<Speedup> speedups = plan.runtime.speedups;
  speedups.erase(Speedup::short_conv_as_product);
  simplify_and_fuse(editor, speedups);
  std::string flags_for_fixed_sizes = flags_to_fix_all(editor);
  if (const std::string flags = flags_to_pick_branches(editor); !flags.empty()) flags_for_fixed_sizes += " " + flags;

  SequenceReport report{.axis = calls.dim_name, .nodes = count_nodes(editor.graph().node())};
  bool may_change_shapes = false;
  import_calls(editor, calls, [&](Scan all_calls, NodeFactory& f) {
    for (Scan& loop : hoist::hoist_from_loop(std::move(all_calls), f)) {
      report.nodes_in_loops += count_nodes(loop.body);
      may_change_shapes = may_change_shapes || loop.may_change_shapes;
      if (loop.may_change_shapes || !has_certain_shapes(loop, f)) {
        emit_loop(std::move(loop), f);
      } else {
        emit_scan(std::move(loop), f);
      }
    }
  });
  report.nodes_in_loops = std::min(report.nodes_in_loops, report.nodes);
  if (may_change_shapes) {
    warnings.add(
        "a state may change its shape from call to call, so its nodes stay in a Loop; if it does not, fixed "
        "sizes make the result faster: " +
        flags_for_fixed_sizes);
  }
  give_loops_their_weights(editor);
  editor.prune();
  table.list(editor, plan.converts_scans, plan.kept);
  return report;
}

}  // namespace scanify
