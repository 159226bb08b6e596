#include "src/verify/reached.hpp"

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/import/recurrence.hpp"
#include "src/runtime/probe.hpp"

namespace scanify {

bool runs_any_of(const std::set<std::string>& labels, Model model, Trials& trials) {
  std::vector<std::string> lists;
  Editor editor(model);
  rewrite_nodes(editor, [&](const Site& site) -> std::optional<Patch> {
    if (!is_recurrence(site.node) || !labels.contains(label_of(site.node))) return std::nullopt;
    NodeFactory f(site.graph, "probe");
    f.add(probe_of(f.name_of(f.number(Type::float32, 0)), lists.emplace_back(f.fresh("runs"))));
    f.add(site.node);
    return f.take_patch();
  });
  editor.constants().place(model);
  import_probes(model.proto);

  Session session(model, Optimization::none);  // The optimizer would drop the probes, which nothing reads.
  for (int64_t number = 0; number < trials.count(); ++number) {
    NamedLists seen = session.run(trials.inputs(number).feeds);
    for (const std::string& list : lists) {
      if (!seen[list].empty()) return true;
    }
  }
  return false;
}

}  // namespace scanify
