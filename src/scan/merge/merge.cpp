#include "src/scan/merge/merge.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/scan/body.hpp"
#include "src/scan/forward.hpp"
#include "src/scan/products.hpp"

namespace scanify {
namespace {

// Measured in ONNX Runtime; see docs/performance.md.

/// Each step reads the weights of all the Scans, and they should stay in the second-level cache.
constexpr int64_t kMostWeightsInAll = int64_t{2} * 4 * 128 * 128;
constexpr int64_t kMostScans = 8;
/// A batched MatMul packs its matrices anew at each step, unless it has one row. A dynamic batch is taken to be small.
constexpr int64_t kMostWeightsForDynamicBatch = int64_t{4} * 64 * 64;
constexpr int64_t kMostWeightsForSeveralRows = int64_t{4} * 32 * 32;
/// With a larger state, the copies that Concat and Split make cost more than the nodes that are saved.
constexpr int64_t kLargestStackedState = 256;
/// Stacking takes a fused Gemm apart into three nodes, and an RNN has little else.
constexpr int kFewestStackedNodes = 6;

/// It is unknown if the size of a matrix is.
Size weights_in_body(const Scan& scan, Scope& outer) {
  Size count = 0;
  for (const Product& product : find_weight_products(scan, outer).in_body) {
    count = count + product_of(outer.fact(product.matrix).shape.value_or(Sizes{kUnknown}));
  }
  return count;
}

bool has_few_nodes(const Scan& scan) { return scan.body.size() < kFewestStackedNodes; }

bool gains_from_stacking(const Fact& state, int64_t weights) {
  const Size elements = product_of(state.shape.value_or(Sizes()));
  if (elements.if_known() > kLargestStackedState) return false;
  const bool has_one_row = elements == state.dim(-1);
  return has_one_row || weights <= (is_known(elements) ? kMostWeightsForSeveralRows : kMostWeightsForDynamicBatch);
}

/// Makes one Scan that runs all the bodies in turn. It saves only the runtime's overhead for each step.
Scan with_all_the_bodies(std::vector<Scan> scans) {
  Scan all = std::move(scans[0]);
  for (size_t at = 1; at < scans.size(); ++at) {
    std::ranges::move(scans[at].states, std::back_inserter(all.states));
    std::ranges::move(scans[at].inputs, std::back_inserter(all.inputs));
    std::ranges::move(scans[at].outputs, std::back_inserter(all.outputs));
    all.body.MergeFrom(scans[at].body);
  }
  return all;
}

}  // namespace

size_t most_to_merge(const Scan& scan, Scope& outer) {
  const int64_t weights = weights_in_body(scan, outer).if_known().value_or(kMostWeightsInAll);
  // For one step, joining the inputs costs more than it saves.
  if (scan.steps == 1 || scan.states.empty()) return 1;
  if (!has_few_nodes(scan) && !gains_from_stacking(scan.states[0].fact, weights)) return 1;
  return std::clamp<int64_t>(kMostWeightsInAll / std::max<int64_t>(weights, 1), 1, kMostScans);
}

Scan merged(std::vector<Scan> scans, NodeFactory& outer) {
  if (has_few_nodes(scans[0])) return with_all_the_bodies(std::move(scans));
  for (Scan& scan : scans) {
    join_products(scan, outer);
    run_forward_along_first_axis(scan, outer);
  }
  return stacked_on_a_new_axis(scans, outer);
}

}  // namespace scanify
