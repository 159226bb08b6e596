#include "src/import/steps/roll.hpp"

#include <algorithm>
#include <memory>
#include <set>

#include "src/emit/emit_scan.hpp"
#include "src/import/steps/run_writer.hpp"
#include "src/import/steps/search.hpp"

namespace scanify::steps {
namespace {

/// Goes back from the graph's outputs, and has each value that a run can give read from that run.
class Replacement {
 public:
  /// A trial writes each run that is needed. After that, only those are written that were judged and have passed.
  Replacement(const Runs& runs, const std::vector<FoundRun>& found, Graph& graph, bool is_a_trial)
      : f(graph, "steps"),
        is_a_trial_(is_a_trial),
        runs_(runs),
        found_(found),
        graph_(graph),
        writer_(runs, graph, f, [this](const std::string& name) { need(name); }) {
    for (int run = 0; run < std::ssize(runs.all); ++run) {
      for (const StepValue& value : runs.all[run].values) {
        if (value.read && is_rolled(run)) sources_.emplace(value.read->source.whole, value.read->source.axis);
      }
    }
    for (const ValueInfoProto& output : graph.editor().graph().output()) need(output.name());
    while (!pending_.empty()) {
      const std::string name = std::move(pending_.back());
      pending_.pop_back();
      const NodeProto& node = *graph.producer(name);
      if (const Value value = replacement_of(name, node)) {
        f.replace_uses(name, value);
      } else if (visited_.insert(&node).second) {
        for_each_read(node, [&](const std::string& read) { need(read); });
      }
    }
    scans = writer_.take_scans();
  }

  NodeFactory f;
  std::map<int, std::optional<Scan>> scans;

 private:
  void need(const std::string& name) {
    if (graph_.producer(name) != nullptr && needed_.insert(name).second) pending_.push_back(name);
  }

  bool is_rolled(int run) const {
    return run < 0 || (!found_[run].obstacle && (is_a_trial_ || !found_[run].label.empty()));
  }

  const Place* rolled_place(ExpressionId id) const {
    const auto found = runs_.places.find(id);
    return found != runs_.places.end() && is_rolled(found->second.source.run) ? &found->second : nullptr;
  }

  bool is_a_part_of_a_source(ExpressionId id) const {
    const Expression& expression = runs_.expressions[id];
    if (expression.is(Computation::Kind::unit_axes)) return is_a_part_of_a_source(expression.operands[0]);
    return expression.is(Computation::Kind::part) &&
           sources_.contains({expression.operands[0], expression.computation.axis});
  }

  Value replacement_of(const std::string& name, const NodeProto& node) {
    const ExpressionId id = runs_.expressions.id_of(name);
    const Expression& expression = runs_.expressions[id];
    if (const Place* place = rolled_place(id)) return writer_.pick(*place, 0);
    if (const Place* place =
            expression.is(Computation::Kind::output) ? rolled_place(expression.operands[0]) : nullptr) {
      return writer_.pick(*place, expression.computation.start);
    }
    const auto join = runs_.joins.find(id);
    const auto is_piece_rolled = [&](const Join::Piece& piece) { return is_rolled(piece.run); };
    if (join != runs_.joins.end() && std::ranges::all_of(join->second.pieces, is_piece_rolled)) {
      const auto [joined, is_new] = joined_.try_emplace(id);
      return is_new ? joined->second = writer_.joined(join->second) : joined->second;
    }
    // A step that is left out of a run would otherwise keep a Split into all steps, which fits no other length.
    if (is_any_op(node, {"SequenceAt", "Split"}) && is_a_part_of_a_source(id)) return writer_.written_anew(id);
    // A Shape of one step would otherwise make the Scan keep all steps.
    const bool reads_a_step = std::ranges::any_of(node.input(), [&](const std::string& input) {
      return rolled_place(runs_.expressions.id_of(input)) != nullptr;
    });
    return reads_a_step && (expression.constant || (!expression.name.empty() && expression.name != name))
               ? writer_.value_of(id)
               : Value();
  }

  bool is_a_trial_;
  const Runs& runs_;
  const std::vector<FoundRun>& found_;
  Graph& graph_;
  RunWriter writer_;
  std::vector<std::string> pending_;
  NameSet needed_;
  std::set<const NodeProto*> visited_;
  std::map<ExpressionId, Value> joined_;
  std::set<std::pair<ExpressionId, int64_t>> sources_;  // What the rolled runs iterate over, and along which axis.
};

FoundRun describe(const Run& run, const Runs& runs, const std::vector<FoundRun>& earlier) {
  FoundRun found{.steps = run.steps};
  for (const StepValue& value : run.values) {
    for (const Size& size : runs.expressions[value.example].fact.shape.value_or(Sizes())) {
      if (std::ranges::count(found.sizes_in_a_step, size) == 0) found.sizes_in_a_step.push_back(size);
    }
    if (!value.read) continue;
    const Read read = required(value.read);
    const Source& source = read.source;
    found.reads_a_sequence |= !source.is_a_run() || earlier[source.run].reads_a_sequence;
    found.reads_another_run |= source.is_a_run();
    found.is_backward = (read.stride < 0) != (source.is_a_run() && earlier[source.run].is_backward);
  }
  return found;
}

/// Asks about each run, and returns whether all may be rolled.
bool judge_runs(Replacement& trial, const Runs& runs, const Request& request, Graph& graph,
                std::vector<FoundRun>& found) {
  for (int run = 0; run < std::ssize(found); ++run) {
    const auto written = trial.scans.find(run);
    if (written == trial.scans.end()) continue;
    found[run].label = graph.editor().names().fresh("steps");
    for (const StepValue& value : runs.all[run].values) {
      const bool reads_unrolled = value.read && value.read->source.is_a_run() && found[value.read->source.run].obstacle;
      if (reads_unrolled) found[run].obstacle = decline("it reads steps that stay unrolled");
    }
    if (found[run].obstacle) continue;
    const std::optional<Scan>& scan = written->second;
    found[run].obstacle = request.why_not(found[run], scan ? &*scan : nullptr, graph, trial.f);
  }
  return std::ranges::none_of(found, [](const FoundRun& run) { return run.obstacle.has_value(); });
}

/// Returns the runs that were replaced or declined. No output depends on the others.
std::vector<FoundRun> replace_runs(Graph& graph, const Request& request) {
  Expressions expressions(graph, graph.editor().graph().node());
  const Runs runs = find_runs(expressions, request.covers_first_step);
  if (runs.all.empty()) return {};
  std::vector<FoundRun> found;
  for (const Run& run : runs.all) found.push_back(describe(run, runs, found));
  auto replacement = std::make_unique<Replacement>(runs, found, graph, true);
  if (!judge_runs(*replacement, runs, request, graph, found)) {
    replacement = std::make_unique<Replacement>(runs, found, graph, false);
  }

  std::vector<FoundRun> reported;
  Renames labels;
  for (int run = 0; run < std::ssize(found); ++run) {
    const auto written = replacement->scans.find(run);
    if (written == replacement->scans.end() && !found[run].obstacle) continue;
    FoundRun& entry = reported.emplace_back(found[run]);
    if (written == replacement->scans.end()) continue;
    if (std::optional<Scan>& scan = written->second) {
      labels[emit_scan(*std::move(scan), replacement->f)] = entry.label;
      entry.has_a_scan = true;
    }
  }
  if (replacement->scans.empty()) return reported;
  Patch patch = replacement->f.take_patch();
  for (NodeProto& node : patch.nodes) node.set_name(renamed(node.name(), labels));
  graph.add(std::move(patch));
  graph.commit();
  return reported;
}

}  // namespace

bool has_runs(Editor& editor) {
  try {
    Graph graph(editor);
    Expressions expressions(graph, editor.graph().node());
    return !find_runs(expressions, false).all.empty();
  } catch (const InputError&) {
    return false;
  }
}

std::vector<FoundRun> roll(Editor& editor, const Request& request) {
  std::vector<FoundRun> found;
  try {
    Graph graph(editor);
    found = replace_runs(graph, request);
  } catch (const InputError&) {
    return {};  // Some shape in a step is unknown or invalid. The graph changes only once all is written.
  }
  if (std::ranges::any_of(found, [](const FoundRun& run) { return !run.obstacle; })) {
    // A node that nobody reads, such as a gate that the cell does not use, would keep all steps before it alive.
    editor.spare_nothing();
    editor.prune();
  }
  return found;
}

}  // namespace scanify::steps
