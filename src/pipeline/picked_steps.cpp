// Tells the user about unrolled steps that could not be rolled up, since a refusal names only one of their nodes.

#include <algorithm>
#include <set>

#include "onnx_rewrite/analysis/node_view.hpp"
#include "src/advice/flags.hpp"
#include "src/import/steps/run.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

/// A few parts are taken of many values that are no sequences, such as the gates of a cell.
constexpr int64_t kManyPicks = 8;

/// The nodes that take parts of one value, if they take at least `fewest`.
std::vector<const NodeProto*> many_picks(const GraphProto& graph, int64_t fewest) {
  std::unordered_map<std::string_view, std::vector<const NodeProto*>> by_value;
  const std::vector<const NodeProto*> none;
  const std::vector<const NodeProto*>* most = &none;
  for (const NodeProto& node : graph.node()) {
    if (!is_any_op(node, {"Gather", "SequenceAt", "Slice", "Split"})) continue;
    std::vector<const NodeProto*>& picks = by_value[input_of(node, 0)];
    picks.insert(picks.end(), node.output_size(), &node);
    if (std::ssize(picks) >= fewest && picks.size() > most->size()) most = &picks;
  }
  return *most;
}

/// An exporter that traces a Python loop still declares the axes that it was told are dynamic.
std::string picks_on_a_dynamic_axis(Editor& editor) {
  const std::vector<const NodeProto*> picks = many_picks(editor.graph(), kManyPicks);
  if (picks.empty()) return "";
  Scope scope(editor);
  std::set<std::string> steps;
  for (const NodeProto* pick : picks) {
    const NodeView op{*pick, scope};
    const bool is_dynamic = op.input(0).shape && !is_known(op.input(0).dim(int_attribute(*pick, "axis", 0)));
    if (is_dynamic && is_op(*pick, "Split")) steps.insert(pick->output().begin(), pick->output().end());
    if (is_dynamic && is_op(*pick, "Gather") && is_known(op.input(1).only_element())) {
      steps.insert(std::to_string(op.input(1).only_element().number()));
    }
  }
  if (std::ssize(steps) < kManyPicks) return "";
  return fmt::format(
      "the model picks {} steps of {} one by one, although that axis is declared dynamic. To roll them up, fix the "
      "length that was traced, and free or stream that result in a second run: {}",
      steps.size(), quote(input_of(*picks[0], 0)), flags_to_fix_all(editor));
}

}  // namespace

void warn_of_picks_on_a_dynamic_axis(Editor& editor, Warnings& warnings) {
  if (std::string text = picks_on_a_dynamic_axis(editor); !text.empty()) warnings.add(std::move(text));
}

std::string hint_on_picked_steps(Editor& editor, std::optional<int64_t> traced_length) {
  if (!traced_length) {
    const std::string text = picks_on_a_dynamic_axis(editor);
    return text.empty() ? "" : fmt::format("\n  The likely cause: {}.", text);
  }
  if (*traced_length < 2 || many_picks(editor.graph(), std::min(*traced_length, kManyPicks)).empty()) return "";
  return fmt::format(
      "\n  The model seems to pick its steps one by one. They are rolled up only if there are at least {}, each "
      "computes the same with the same constants, and --keep does not name them.",
      steps::kFewestSteps);
}

}  // namespace scanify
