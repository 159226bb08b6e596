#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/import/recurrence.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

void list_names(const GraphProto& graph, NameSet& names) {
  for (std::string& name : defined_names(graph)) names.insert(std::move(name));
  for (const NodeProto& node : graph.node()) {
    names.insert(node.name());
    for (const GraphProto* inner : subgraphs(node)) list_names(*inner, names);
  }
}

/// Whether the part of the name before one of its slashes is among the prefixes.
bool has_a_prefix(const std::string& name, const NameSet& prefixes) {
  for (size_t slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
    if (prefixes.contains(name.substr(0, slash))) return true;
  }
  return false;
}

}  // namespace

void shorten_new_names(Editor& editor, const Model& original, const RecurrenceTable& table) {
  NameSet prefixes;
  for (const Recurrence& row : table.rows) {
    if (row.is_quantized) prefixes.insert(short_name(row.label));
  }
  if (prefixes.empty()) return;
  NameSet old_names;
  list_names(original.proto.graph(), old_names);
  const auto is_of_an_8_bit_layer = [&](const std::string& name) {
    return has_a_prefix(name, prefixes) && !old_names.contains(name);
  };

  Renames renames;
  const auto shorten = [&](const std::string& name, const std::string& op_type) {
    if (!is_of_an_8_bit_layer(name) || renames.contains(name)) return;
    const std::string own = name.substr(name.rfind('/') + 1);
    // A value that is only named after its operator loses nothing.
    renames[name] = editor.names().fresh(!op_type.empty() && own.starts_with(op_type) ? "v" : own);
  };
  GraphProto& main = editor.graph();
  for_each_graph(main, [&](GraphProto& graph) {
    for (const TensorProto& tensor : graph.initializer()) shorten(tensor.name(), "");
    for (NodeProto& node : *graph.mutable_node()) {
      for (const std::string& output : node.output()) shorten(output, node.op_type());
      if (!is_recurrence(node) && is_of_an_8_bit_layer(node.name())) node.clear_name();
    }
  });
  for (NodeProto& node : *main.mutable_node()) rename_values(node, renames);
  rename_declarations(main, renames);
}

}  // namespace scanify
