#include "src/workarounds/rules.hpp"

namespace scanify::workarounds {

bool sounds_like_integers(const std::string& name) { return name.ends_with("quantized") && name != "quantized"; }

void rename_misread_values(Editor& editor) {
  GraphProto& main = editor.graph();
  Renames renames;
  for_each_node(main.node(), [&](const NodeProto& node) {
    for (const std::string& name : node.output()) {
      if (sounds_like_integers(name)) renames.emplace(name, editor.names().fresh(name + "_value"));
    }
  });
  for (const ValueInfoProto& output : main.output()) renames.erase(output.name());
  if (renames.empty()) return;
  for (NodeProto& node : *main.mutable_node()) rename_values(node, renames);
  rename_declarations(main, renames);
}

}  // namespace scanify::workarounds
