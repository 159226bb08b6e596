// What the stages before the conversion need of Loops.

#include "src/emit/emit_scan.hpp"
#include "src/emit/unroll.hpp"
#include "src/import/loop/import_loop.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

/// The Scan takes the Loop's label.
OrDeclined<Patch> loop_as_scan(const Site& site, Recurrence& row) {
  try {
    NodeFactory f(site.graph, row.label);
    OrDeclined<Scan> scan = import_loop(site, f);
    if (!scan) return scan.declined();
    row.describe(*scan, f.scope());
    remember_output_facts(*scan, site.graph);
    const std::string name = emit_scan(std::move(*scan), f);
    Patch patch = f.take_patch();
    std::ranges::find(patch.nodes, name, &NodeProto::name)->set_name(row.label);
    RecurrenceTable::assign(patch, row);
    return patch;
  } catch (const InputError& error) {
    return Declined{error.what()};
  }
}

}  // namespace

std::string hint_to_unroll(const Site& loop) {
  try {
    NodeFactory discarded(loop.graph, "trial");
    const OrDeclined<Scan> scan = import_counted_loop(loop, /*may_change_shapes=*/true, discarded);
    if (!scan || Unroller().obstacle(*scan, discarded.scope())) return "";
    return fmt::format("; --loops --to unroll would write out its {}", counted(scan->steps.number(), "step"));
  } catch (const InputError&) {
    return "";
  }
}

void loops_to_scans(Editor& editor, RecurrenceTable& table) {
  if (!has_op(editor.graph().node(), "Loop")) return;
  Graph graph(editor);
  rewrite_recurrences(graph, [&](const Site& site) -> std::optional<Patch> {
    Recurrence* row = is_op(site.node, "Loop") ? table.find(site.node) : nullptr;
    if (row == nullptr || row->is_kept) return std::nullopt;
    OrDeclined<Patch> patch = loop_as_scan(site, *row);
    row->reason = patch ? "" : patch.declined().reason;
    return patch ? std::optional(std::move(*patch)) : std::nullopt;
  });
}

/// The shapes of a Loop may follow only once the Loop before it is a Scan, so this works on a copy.
void advise_on_loops(const Editor& editor, RecurrenceTable& table) {
  const auto is_a_candidate = [](const Recurrence& row) {
    return row.op_type == "Loop" && !row.is_kept && row.has_nodes;
  };
  if (!table.any(is_a_candidate)) return;
  Model copy = editor.snapshot();
  Editor trial(copy);
  loops_to_scans(trial, table);
  visit_nodes(trial, [&](const Site& site) {
    Recurrence* row = table.find(site.node);
    if (row == nullptr || !is_a_candidate(*row)) return;
    const std::string hint = is_op(site.node, "Loop") ? hint_to_unroll(site) : "--loops would convert it";
    row->reason += hint;
    row->needs_loops_flag = !hint.empty();
  });
}

}  // namespace scanify
