#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/common.hpp"

namespace scanify {

/// A use of an operator that a runtime refuses or gets wrong, such as "clip", "variable C" or "negative steps".
/// docs/targets.md lists what can be said.
class Restriction {
 public:
  using Test = std::function<bool(const NodeProto&, Graph&)>;

  /// Fails on a text that is none of that.
  explicit Restriction(std::string text);

  const std::string& text() const { return text_; }
  /// The attributes, inputs and outputs that it speaks of.
  const std::vector<std::string>& subjects() const { return subjects_; }
  bool applies_to(const NodeProto& node, Graph& graph) const;

 private:
  Test read_condition(const std::string& text);
  Test read_comparison(const std::string& text);

  std::string text_;
  std::vector<std::string> subjects_;
  std::vector<Test> conditions_;  // It applies where all hold.
};

}  // namespace scanify
