#include "src/import/recurrence.hpp"

#include "onnx_rewrite/analysis/infer.hpp"
#include "src/import/loop/stacking.hpp"

namespace scanify {

Size steps_of_recurrence(const Site& site) {
  if (is_layer(site.node)) return site.graph.fact(input_of(site.node, 0)).dim(int_attribute(site.node, "layout", 0));
  try {
    return is_op(site.node, "Scan") ? scan_length(site.node, site.graph) : kUnknown;
  } catch (const InputError&) {
    return kUnknown;  // Its importer will say what is wrong with it.
  }
}

void rewrite_recurrences(Graph& graph, const Rewrite& rewrite) {
  NameSet outputs_of_former_loops;
  graph.rewrite_nested([&](const Site& site) {
    if (!is_recurrence(site.node)) {
      return outputs_of_former_loops.contains(input_of(site.node, 0)) ? stack_directly(site) : std::nullopt;
    }
    std::optional<Patch> patch = rewrite(site);
    if (patch && is_op(site.node, "Loop")) {
      outputs_of_former_loops.insert(site.node.output().begin(), site.node.output().end());
    }
    return patch;
  });
}

void remember_output_facts(const Scan& scan, Graph& graph) {
  for (const Scan::State& state : scan.states) {
    if (!state.last.empty()) graph.remember(state.last, state.fact);
  }
  for (const Scan::ScannedTensor& output : scan.outputs) graph.remember(output.whole, scan.fact_of_all_steps(output));
}

}  // namespace scanify
