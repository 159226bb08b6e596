

#include <algorithm>

#include "onnx_rewrite/analysis/infer.hpp"
#include "src/emit/unroll.hpp"
#include "src/import/recurrence.hpp"
#include "src/pipeline/job.hpp"

namespace scanify {
namespace {

DeclaredLengths declared_lengths(Job& job) {
  DeclaredLengths lengths;
  const auto note_length = [&](const Site& site) {
    if (!is_recurrence(site.node) || job.kept.contains(site.node)) return;
    const NodeAddress address{site.location, label_of(site.node)};
    const int64_t length = steps_of_recurrence(site).if_known().value_or(-1);
    if (lengths.emplace(address, length).first->second != length) lengths[address] = -1;  // Labels may repeat.
  };
  visit_nodes(job.editor, note_length, {.value_info = &job.dims});
  std::erase_if(lengths, [](const auto& entry) { return entry.second < 0; });
  return lengths;
}

/// At least how many nodes unrolling makes of the node. Those that are the same at each step move out, and are not
/// counted. It stops counting past the limit.
int64_t unrolled_size(const NodeProto& node, const std::string& location, const DeclaredLengths& lengths) {
  const auto length = lengths.find({location, label_of(node)});
  if (length == lengths.end() || !is_op(node, "Scan")) return is_op(node, "Identity") ? 0 : 1;
  int64_t each = 0;
  for (const GraphProto* body : subgraphs(node)) {
    const std::string inside = location_of(*body, node, location);
    NameSet varying;
    for (const ValueInfoProto& input : body->input()) varying.insert(input.name());
    for (const NodeProto& inner : body->node()) {
      if (std::ranges::none_of(reads(inner), [&](const std::string& name) { return varying.contains(name); })) continue;
      varying.insert(inner.output().begin(), inner.output().end());
      each += unrolled_size(inner, inside, lengths);
    }
  }
  const auto capped = [](int64_t count) { return std::min(count, kMaxAddedNodes + 1); };
  return capped(capped(each) * capped(length->second));
}

void refuse_past_the_limit(const Nodes& nodes, const std::string& location, const DeclaredLengths& lengths, Job& job) {
  for (const NodeProto& node : nodes) {
    for (const GraphProto* graph : subgraphs(node)) {
      if (!has_op(graph->node(), "Scan")) continue;
      if (unrolled_size(node, location, lengths) <= kMaxAddedNodes) {
        refuse_past_the_limit(graph->node(), location_of(*graph, node, location), lengths, job);
        continue;
      }
      NodeReport& entry = job.report.enter(node, location);
      entry.outcome = Outcome::refused;
      entry.reason = too_many_steps(lengths.at({location, label_of(node)})).reason;
    }
  }
}

}  // namespace

Size steps_of_recurrence(const Site& site) {
  if (is_layer(site.node)) return site.graph.fact(input_of(site.node, 0)).dim(int_attribute(site.node, "layout", 0));
  try {
    return is_op(site.node, "Scan") ? scan_length(site.node, site.graph) : kUnknown;
  } catch (const InputError&) {
    return kUnknown;  // Its importer will say what is wrong with it.
  }
}

void note_plausible_lengths(Job& job) {
  job.declared_lengths = declared_lengths(job);
  std::erase_if(job.declared_lengths, [&](const auto& entry) {
    return std::ranges::none_of(job.editor.graph().input(), [&](const ValueInfoProto& input) {
      return std::ranges::count(declared_fact(input).shape.value_or(Sizes()), entry.second) > 0;
    });
  });
}

void plan_unrolling(Job& job) {
  DeclaredLengths lengths = declared_lengths(job);
  lengths.merge(job.declared_lengths);
  refuse_past_the_limit(job.editor.graph().node(), "", lengths, job);
  job.report.require_none_refused();
  job.declared_lengths = std::move(lengths);
}

}  // namespace scanify
