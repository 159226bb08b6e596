#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/common.hpp"

namespace scanify {

/// A use of an operator that a runtime refuses or gets wrong, such as "clip", "variable C" or "negative steps".
/// docs/targets.md lists what can be said.
class Restriction {
 public:
  /// Fails on a text that is none of that.
  explicit Restriction(std::string text);

  const std::string& text() const { return text_; }
  /// The attribute, input or output that it speaks of. Empty if it speaks of the node as a whole.
  const std::string& subject() const { return subject_; }
  bool applies_to(const NodeProto& node, Graph& graph) const { return test_(node, graph); }

 private:
  std::string text_;
  std::string subject_;
  std::function<bool(const NodeProto&, Graph&)> test_;
};

}  // namespace scanify
