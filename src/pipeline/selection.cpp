#include "src/pipeline/selection.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify {

std::vector<std::string> Selection::names_of(const std::string& op_type, const std::string& label) const {
  const auto origin = inlined_.origins.find(label);
  return {op_type, label, origin != inlined_.origins.end() ? origin->second.label : label};
}

bool Selection::has_any(const std::vector<std::string>& names) const {
  return std::ranges::any_of(names, [&](const std::string& name) { return names_.contains(name); });
}

bool Selection::contains(const NodeProto& node) const { return has_any(names_of(node.op_type(), label_of(node))); }
bool Selection::contains(const NodeReport& entry) const { return has_any(names_of(entry.op, entry.name)); }

void Selection::require_all_found(const std::vector<NodeReport>& entries) const {
  std::set<std::string> unmatched = names_;
  for (const char* op_type : kLayerOperators) unmatched.erase(op_type);
  for (const char* op_type : {"Loop", "Scan"}) unmatched.erase(op_type);
  std::set<std::string> labels;
  for (const NodeReport& entry : entries) {
    labels.insert(entry.name);
    for (const std::string& name : names_of(entry.op, entry.name)) unmatched.erase(name);
  }
  if (unmatched.empty()) return;
  fail("{} names {}, which is no recurrent operator or node; the model has {}", flag_, quote(*unmatched.begin()),
       labels.empty() ? "none" : quote_some({labels.begin(), labels.end()}));
}

}  // namespace scanify
