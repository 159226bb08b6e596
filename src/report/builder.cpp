#include "src/report/builder.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"

namespace scanify {

NodeReport& ReportBuilder::enter(const NodeProto& node, const std::string& location) {
  return report_.nodes.emplace_back(NodeReport{.name = label_of(node), .op = node.op_type(), .location = location});
}

void ReportBuilder::warn(const std::string& label, const std::string& text) {
  auto group = std::ranges::find_if(labels_by_text_, [&](const auto& entry) { return entry.first == text; });
  if (group == labels_by_text_.end()) group = labels_by_text_.insert(group, {text, {}});
  // The two directions of a layer may each give the same.
  if (group->second.empty() || group->second.back() != label) group->second.push_back(label);
}

void ReportBuilder::require_none_refused() const {
  std::vector<std::string> lines;
  for (const NodeReport& node : report_.nodes) {
    if (node.outcome != Outcome::refused) continue;
    const std::string place = node.location.empty() ? "" : " in " + printable(node.location);
    lines.push_back(fmt::format("\n  {} {}{}: {}", node.op, quote(node.name), place, node.reason));
  }
  if (lines.empty()) return;
  fail("cannot convert {} (--keep NAME leaves a node as it is):{}", counted(lines.size(), "node"),
       fmt::join(lines, ""));
}

Report ReportBuilder::report() const {
  Report report = report_;
  for (const auto& [text, labels] : labels_by_text_) {
    report.warnings.push_back(fmt::format("{}: {}", quote_some(labels), text));
  }
  return report;
}

}  // namespace scanify
