#include "src/fixed/floats/floats.hpp"

#include "src/fixed/operands.hpp"

namespace scanify::fixed {

void rewrite_activations(Editor& editor, const std::function<Value(const Site&, NodeFactory&)>& rule) {
  Graph(editor).rewrite([&](const Site& site) -> std::optional<Patch> {
    const std::string& name = output_of(site.node, 0);
    if (!is_activation(name, site.graph) || site.graph.fact(name).type != Type::float32) return std::nullopt;
    NodeFactory f(site.graph, label_of(site.node));
    const Value result = rule(site, f);
    return result ? std::optional(replacing(site, {result}, f)) : std::nullopt;
  });
  editor.prune();
}

}  // namespace scanify::fixed
