#include <algorithm>

#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/known_values.hpp"
#include "src/emit/unroll.hpp"
#include "src/pipeline/marks.hpp"
#include "src/pipeline/steps.hpp"
#include "src/target/onnxruntime/dequantize.hpp"

namespace scanify {
namespace {

using ByScan = std::unordered_map<const NodeProto*, Size>;

/// Null for a node that is not to be unrolled.
NodeReport* entry_of(const NodeProto& node, Job& job) {
  std::vector<NodeReport>& entries = job.ledger.draft().nodes;
  const size_t number = marked_entry(node).value_or(entries.size());
  return number < entries.size() ? &entries[number] : nullptr;
}

void refuse(NodeReport& entry, const std::string& reason) {
  entry.outcome = Outcome::refused;
  entry.reason = reason;
}

/// The lengths that the Scans have if value_info is right. A wrong one makes the unrolled model fail loudly, which does
/// not hold for any other declared size.
ByScan declared_lengths(Job& job) {
  ByScan lengths;
  Scope scope(job.editor, {.value_info = &job.dims});
  rewrite_nodes(scope, [&](const Site& site) {
    if (entry_of(site.node, job) == nullptr) return std::nullopt;
    try {
      lengths[&site.node] = scan_length(site.node, site.scope);
    } catch (const InputError&) {
      lengths[&site.node] = kUnknown;  // Unrolling reports what is wrong with it.
    }
    return std::nullopt;
  });
  return lengths;
}

/// The copies that unrolling makes of the nodes that differ from step to step; the others move out. It stops counting
/// past the limit.
int64_t unrolled_size(const NodeProto& node, const ByScan& lengths) {
  const auto length = lengths.find(&node);
  if (length == lengths.end() || !is_known(length->second)) return is_op(node, "Identity") ? 0 : 1;
  int64_t each = 0;
  for (const GraphProto* body : subgraphs(node)) {
    NameSet varying;
    for (const ValueInfoProto& input : body->input()) varying.insert(input.name());
    for (const NodeProto& inner : body->node()) {
      if (std::ranges::none_of(reads(inner), [&](const std::string& name) { return varying.contains(name); })) continue;
      varying.insert(inner.output().begin(), inner.output().end());
      each += unrolled_size(inner, lengths);
    }
  }
  const auto capped = [](int64_t count) { return std::min(count, kMaxAddedNodes + 1); };
  return capped(capped(each) * capped(length->second.number()));
}

/// Inner Scans are unrolled first, so the unroller itself would meet the limit only after most of the work.
void refuse_past_the_limit(const Nodes& nodes, const ByScan& lengths, Job& job) {
  for (const NodeProto& node : nodes) {
    if (lengths.contains(&node) && unrolled_size(node, lengths) > kMaxAddedNodes) {
      refuse(*entry_of(node, job), too_many_steps(lengths.at(&node).number()));
      continue;
    }
    for (const GraphProto* graph : subgraphs(node)) refuse_past_the_limit(graph->node(), lengths, job);
  }
}

}  // namespace

void unroll_scans(Job& job) {
  if (job.options.to != Form::unroll) return;
  const ByScan lengths = declared_lengths(job);
  refuse_past_the_limit(job.editor.graph().node(), lengths, job);
  job.ledger.require_none_refused();
  DequantizeGuard guard(job.editor);
  Unroller unroll;
  rewrite_nodes(job.editor, [&](const Site& site) -> std::optional<Nodes> {
    NodeReport* entry = entry_of(site.node, job);
    if (entry == nullptr) return std::nullopt;
    try {
      const Size declared = lengths.at(&site.node);
      const bool is_inferred = is_known(scan_length(site.node, site.scope));
      Nodes nodes = unroll(site, declared);
      if (!is_inferred) {
        job.ledger.warn(entry->name,
                        fmt::format("unrolled for the {} that value_info declares, which could not be confirmed",
                                    counted(declared.number(), "step")));
      }
      if (entry->outcome == Outcome::scan) entry->outcome = Outcome::unrolled;
      return nodes;
    } catch (const InputError& error) {
      refuse(*entry, error.what());
      return std::nullopt;
    }
  });
  job.ledger.require_none_refused();
  inline_known_branches(job.editor);  // A branch may depend on the step's number.
  guard.shield_new_readers();
  job.editor.prune();
}

}  // namespace scanify
