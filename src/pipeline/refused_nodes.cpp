#include <set>

#include "src/advice/control_inputs.hpp"
#include "src/advice/flags.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {

void require_none_refused(Editor& editor, const Plan& plan, const RecurrenceTable& table) {
  constexpr size_t kMostNamedInAFlag = 3;
  std::vector<std::string> labels;
  std::set<std::string> op_types;
  std::string lines;
  bool is_any_nested = false;
  for (const Recurrence& row : table.rows) {
    if (row.outcome != Outcome::refused) continue;
    const std::string place = row.location.empty() ? "" : " in " + printable(row.location);
    lines += fmt::format("\n  {} {}{}: {}", row.op_type, quote(row.label), place, row.reason);
    labels.push_back(row.label);
    op_types.insert(row.op_type);
    is_any_nested = is_any_nested || !place.empty();
  }
  const size_t count = labels.size();
  if (count == 0) return;
  if (const std::string flags = is_any_nested ? flags_to_pick_branches(editor) : ""; !flags.empty()) {
    lines += "\n  An input picks the branch, so fix that too: " + flags;
  }
  if (count > kMostNamedInAFlag) labels.assign(op_types.begin(), op_types.end());
  if (plan.fixed_integers && !plan.streams() && plan.states.empty()) {
    lines +=
        "\n  Or, to run it frame by frame, also give the --stream that onnx-scanify inspect offers, and a length of 1";
  }
  // Where a target or a form rules the nodes out, keeping them would only lead to the next refusal.
  if (!plan.has_target && plan.form == Form::scan) {
    lines += "\n  To convert only the rest, add " + flag_text("keep", fmt::to_string(fmt::join(labels, ",")));
  }
  fail("cannot convert {}:{}", counted(count, "node"), lines);
}

}  // namespace scanify
