#pragma once

#include "onnx_rewrite/proto.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

/// Collects the report during a conversion.
class ReportBuilder {
 public:
  /// Adds an entry for the node. The reference holds until the next one is added.
  NodeReport& enter(const NodeProto& node, const std::string& location);
  void warn(std::string text) { report_.warnings.push_back(std::move(text)); }
  /// Nodes that get the same text share one warning.
  void warn(const std::string& label, const std::string& text);
  /// Fails with every refused node and its reason, if there is one.
  void require_none_refused() const;

  Report& draft() { return report_; }
  Report report() const;

 private:
  Report report_;
  std::vector<std::pair<std::string, std::vector<std::string>>> labels_by_text_;
};

}  // namespace scanify
