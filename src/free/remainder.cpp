#include "src/free/remainder.hpp"

#include <algorithm>

#include "onnx_rewrite/factory/node_factory.hpp"
#include "onnx_rewrite/graph/walk.hpp"

namespace scanify {

std::string Remainder::text() const {
  const int64_t rest = length.traced % stride;
  return fmt::format("{}a multiple of {}", rest > 0 ? fmt::format("{} more than ", rest) : "", stride);
}

/// The input is read with an offset that is 0 only for such a length, and any other fails past its end.
void check_at_run_time(Editor& editor, const Remainder& remainder) {
  std::string label = "the length must be " + remainder.text();
  std::ranges::replace(label, ' ', '_');
  Scope scope(editor);
  NodeFactory f(scope, label);
  Renames renames;
  for (const auto& [input, axis] : remainder.length.axes) {
    const Value steps = f.size(f.value(input), axis);
    const Value offset = f.op("Mod", {steps - f.ints({remainder.length.traced}), f.ints({remainder.stride})});
    renames[input] = f.name_of(f.gather(f.value(input), f.count_to(steps) + offset, axis));
  }
  Nodes nodes = f.take_patch().nodes;
  for (NodeProto& node : *editor.graph().mutable_node()) {
    rename_values(node, renames);
    *nodes.Add() = std::move(node);
  }
  *editor.graph().mutable_node() = std::move(nodes);
}

}  // namespace scanify
