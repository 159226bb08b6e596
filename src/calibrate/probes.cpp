#include "src/calibrate/probes.hpp"

#include <algorithm>

#include "src/emit/emit_scan.hpp"
#include "src/import/import_scan.hpp"
#include "src/import/layer/import_layer.hpp"
#include "src/import/loop/import_loop.hpp"
#include "src/import/recurrence.hpp"
#include "src/runtime/probe.hpp"
#include "src/scan/tidy/tidy.hpp"
#include "src/verify/run/runnable.hpp"

namespace scanify {
namespace {

std::optional<Patch> as_8_bit_scans(const Site& site) {
  auto f = std::make_unique<NodeFactory>(site.graph, label_of(site.node));
  std::vector<Scan> scans;
  if (is_layer(site.node)) {
    scans = import_layer(site, read_layer(site.node, site.graph, false), {}, *f);
  } else if (is_op(site.node, "Scan")) {
    tidy(scans.emplace_back(import_scan(site, *f)), *f);
  } else {
    OrDeclined<Scan> scan = import_loop(site, *f);
    if (!scan) {
      scan = import_counted_loop(site, false, *(f = std::make_unique<NodeFactory>(site.graph, label_of(site.node))));
    }
    if (!scan) return std::nullopt;
    remember_output_facts(scans.emplace_back(std::move(*scan)), site.graph);
  }

  Calibrator nearest_rounding(nullptr);
  for (Scan& scan : scans) {
    if (!multiplies_in_8_bits(scan)) quantize_to_int8(scan, RowScales::own, nearest_rounding, site, *f);
    if (!scan.states.empty() || !scan.outputs.empty()) emit_scan(std::move(scan), *f);
  }
  return f->take_patch();
}

/// The constant matrices that the result of a DynamicQuantizeLinear is multiplied by.
std::vector<Tensor> matrices_after(const Site& site) {
  std::vector<Tensor> matrices;
  for (const NodeProto* reader : site.graph.consumers(output_of(site.node, 0))) {
    const auto matrix = is_op(*reader, "MatMulInteger") ? site.graph.constant(input_of(*reader, 1)) : std::nullopt;
    if (matrix && matrix->rank() == 2 && matrix->size() > 0) {
      matrices.emplace_back(matrix->type(), matrix->shape(), matrix->bytes());
    }
  }
  return matrices;
}

/// Weights that serve in several places get one record of rows, so that they are rounded alike and still stored once.
std::shared_ptr<SeenRows> rows_for(const std::vector<Tensor>& matrices, SeenRowsByMatrix& seen) {
  const auto known = std::ranges::find_if(matrices, [&](const Tensor& matrix) { return seen.contains(matrix); });
  auto rows = known != matrices.end() ? seen.at(*known) : std::make_shared<SeenRows>(matrices[0].shape()[0]);
  for (const Tensor& matrix : matrices) seen.emplace(matrix, rows);
  return rows;
}

}  // namespace

ProbedModel with_probes(Model model, const std::function<bool(const NodeProto&)>& is_wanted) {
  ProbedModel probed;
  Editor editor(model);
  Graph graph(editor);
  rewrite_recurrences(graph, [&](const Site& site) -> std::optional<Patch> {
    try {
      return is_wanted(site.node) ? as_8_bit_scans(site) : std::nullopt;
    } catch (const InputError&) {
      return std::nullopt;  // The conversion will say what is wrong with the node.
    }
  });
  editor.finish();
  make_runnable(model);

  Editor probing(model, 2 * kMaxNesting);
  rewrite_nodes(probing, [&](const Site& site) -> std::optional<Patch> {
    if (!is_op(site.node, "DynamicQuantizeLinear")) return std::nullopt;
    const std::vector<Tensor> matrices = matrices_after(site);
    if (matrices.empty()) return std::nullopt;
    Patch patch = patch_of(probe_of(site.node.input(0), probing.names().fresh("probe")));
    probed.rows_by_probe.emplace(patch.nodes[0].output(0), rows_for(matrices, probed.rows));
    *patch.nodes.Add() = site.node;
    return patch;
  });
  import_probes(model.proto);
  probed.model = std::move(model);
  return probed;
}

}  // namespace scanify
