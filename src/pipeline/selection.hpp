#pragma once

#include <set>

#include "onnx_rewrite/passes/inline_functions.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

/// The nodes that a flag names: by operator, by label, or by the label that they had inside a function.
class Selection {
 public:
  Selection(std::string flag, const std::vector<std::string>& names, const Inlined& inlined)
      : flag_(std::move(flag)), names_(names.begin(), names.end()), inlined_(inlined) {}

  bool contains(const NodeProto& node) const;
  bool contains(const NodeReport& entry) const;
  /// Fails on a name that is no operator and matches none of the entries, since it is most likely misspelled.
  void require_all_found(const std::vector<NodeReport>& entries) const;

 private:
  std::vector<std::string> names_of(const std::string& op_type, const std::string& label) const;
  bool has_any(const std::vector<std::string>& names) const;

  std::string flag_;
  std::set<std::string> names_;
  const Inlined& inlined_;
};

}  // namespace scanify
