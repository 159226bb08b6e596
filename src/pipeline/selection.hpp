#pragma once

#include <set>

#include "onnx_rewrite/passes/inline_functions.hpp"
#include "src/common.hpp"

namespace scanify {

/// The nodes that a flag names: by operator, by label, or by the label that they had inside a function.
class Selection {
 public:
  Selection(std::string flag, const std::vector<std::string>& names, const Inlined& inlined);

  bool contains(const NodeProto& node);
  /// Fails on a name that is no operator and has matched no node, since it is most likely misspelled.
  void require_all_found() const;

 private:
  std::string flag_;
  std::set<std::string> names_;
  std::set<std::string> unmatched_;
  std::set<std::string> labels_seen_;
  const Inlined& inlined_;
};

}  // namespace scanify
