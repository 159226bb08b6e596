#include <algorithm>

#include "src/emit/unroll.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

/// Records the length of each recurrence that is to be unrolled, if inference or value_info gives one that passes the
/// test.
void note_declared_lengths(Editor& editor, const Dims& dims, const std::function<bool(int64_t)>& is_trusted,
                           RecurrenceTable& table) {
  const auto note_length = [&](const Site& site) {
    Recurrence* row = table.find(site.node);
    if (row == nullptr || row->is_kept) return;
    const std::optional<int64_t> length = steps_of_recurrence(site).if_known();
    if (length && is_trusted(*length)) row->declared_length = length;
  };
  visit_nodes(editor, note_length, {.value_info = &dims});
}

/// At least how many nodes unrolling makes of the node. Those that are the same at each step move out, and are not
/// counted. It stops counting past the limit.
int64_t unrolled_size(const NodeProto& node, RecurrenceTable& table) {
  const Recurrence* row = is_op(node, "Scan") ? table.find(node) : nullptr;
  if (row == nullptr || !row->declared_length) return is_op(node, "Identity") ? 0 : 1;
  int64_t each = 0;
  for (const GraphProto* body : subgraphs(node)) {
    NameSet varying;
    for (const ValueInfoProto& input : body->input()) varying.insert(input.name());
    for (const NodeProto& inner : body->node()) {
      if (std::ranges::none_of(reads(inner), [&](const std::string& name) { return varying.contains(name); })) continue;
      varying.insert(inner.output().begin(), inner.output().end());
      each += unrolled_size(inner, table);
    }
  }
  const auto capped = [](int64_t count) { return std::min(count, kMaxAddedNodes + 1); };
  return capped(capped(each) * capped(*row->declared_length));
}

void refuse_past_the_limit(const Nodes& nodes, RecurrenceTable& table) {
  for (const NodeProto& node : nodes) {
    for (const GraphProto* graph : subgraphs(node)) {
      if (!has_op(graph->node(), "Scan")) continue;
      if (unrolled_size(node, table) <= kMaxAddedNodes) {
        refuse_past_the_limit(graph->node(), table);
        continue;
      }
      Recurrence& row = *table.find(node);
      row.outcome = Outcome::refused;
      row.reason = too_many_steps(row.declared_length.value_or(0)).reason;
    }
  }
}

}  // namespace

void note_plausible_lengths(Editor& editor, const Dims& dims, RecurrenceTable& table) {
  const auto is_a_size_of_the_inputs = [&](int64_t length) {
    return std::ranges::any_of(editor.graph().input(), [&](const ValueInfoProto& input) {
      return std::ranges::count(declared_fact(input).shape.value_or(Sizes()), length) > 0;
    });
  };
  note_declared_lengths(editor, dims, is_a_size_of_the_inputs, table);
}

void check_unrolled_size(Editor& editor, const Plan& plan, const Dims& dims, RecurrenceTable& table) {
  note_declared_lengths(editor, dims, [](int64_t /*length*/) { return true; }, table);
  refuse_past_the_limit(editor.graph().node(), table);
  require_none_refused(editor, plan, table);
}

}  // namespace scanify
