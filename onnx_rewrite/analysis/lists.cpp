#include "onnx_rewrite/analysis/lists.hpp"

#include "onnx_rewrite/graph/node.hpp"

namespace onnx_rewrite {

std::optional<StepList> read_step_list(const NodeProto& node, Scope& scope) {
  if (!is_op(node, "SplitToSequence")) return std::nullopt;
  const Fact split = scope.fact(input_of(node, 1));
  if (!input_of(node, 1).empty() && (split.rank() != 0 || split.only_element() != 1)) return std::nullopt;
  // The specification ignores `keepdims` if there is a `split`. For a scalar one ONNX Runtime does not, and PyTorch's
  // `unbind` relies on that.
  return StepList{input_of(node, 0), int_attribute(node, "axis", 0), int_attribute(node, "keepdims", 1) != 0};
}

std::optional<StepList> read_step_list(const std::string& name, Scope& scope) {
  const NodeProto* node = scope.producer(name);
  return node != nullptr ? read_step_list(*node, scope) : std::nullopt;
}

std::optional<std::vector<std::string>> items_of_list(std::string name, Scope& scope) {
  std::vector<std::string> from_the_last;
  const NodeProto* node = scope.producer(name);
  for (; node != nullptr && is_op(*node, "SequenceInsert") && input_of(*node, 2).empty(); node = scope.producer(name)) {
    from_the_last.push_back(input_of(*node, 1));
    name = input_of(*node, 0);
  }
  if (node == nullptr || !is_any_op(*node, {"SequenceConstruct", "SequenceEmpty"})) return std::nullopt;
  std::vector<std::string> items(node->input().begin(), node->input().end());
  items.insert(items.end(), from_the_last.rbegin(), from_the_last.rend());
  return items;
}

}  // namespace onnx_rewrite
