#pragma once

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// A sequence whose items are the single steps of a tensor along one axis, as PyTorch's `unbind` makes it.
struct StepList {
  std::string whole;
  int64_t axis = 0;
  bool keeps_axis = false;  // Each item has it, with size 1.
};

/// It gives nothing unless the node is a SplitToSequence that makes such a list.
std::optional<StepList> read_step_list(const NodeProto& node, Scope& scope);
/// Reads the list from the node that defines the name.
std::optional<StepList> read_step_list(const std::string& name, Scope& scope);

/// The items of a list that was made of single tensors, by SequenceConstruct or by appending to an empty one.
std::optional<std::vector<std::string>> items_of_list(std::string name, Scope& scope);

}  // namespace onnx_rewrite
