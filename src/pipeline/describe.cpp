#include "src/pipeline/describe.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/scan/products.hpp"

namespace scanify {
namespace {

bool holds_features(const Fact& fact) { return is_floating(fact.type) && fact.rank() >= 1; }

/// Of what the first input was before its projection.
Size input_size_of(const Scan& scan, const WeightProducts& products, Scope& outer) {
  if (!products.projections.empty()) return outer.fact(products.projections[0].rows).dim(-1);
  const auto input = std::ranges::find_if(scan.inputs, holds_features, &Scan::ScannedTensor::fact);
  return input != scan.inputs.end() ? input->fact.dim(-1) : kUnknown;
}

}  // namespace

void describe(const Layer& layer, Scope& scope, NodeReport& entry) {
  entry.direction = layer.direction;
  entry.input_size = layer.input_size.if_known();
  entry.hidden_size = layer.hidden_size.if_known();
  entry.attributes = unusual_attributes(layer);
  entry.constant_weights = scope.constant(layer.w) && scope.constant(layer.r);
}

void describe(const Scan& scan, Scope& outer, NodeReport& entry) {
  const WeightProducts products = find_weight_products(scan, outer);
  entry.direction = std::ranges::all_of(scan.inputs, &Scan::ScannedTensor::backward) ? "reverse" : "forward";
  entry.input_size = input_size_of(scan, products, outer).if_known();
  const auto state = std::ranges::find_if(scan.states, holds_features, &Scan::State::fact);
  if (state != scan.states.end()) entry.hidden_size = state->fact.dim(-1).if_known();
  for (const Product& product : products.all()) {
    entry.constant_weights = entry.constant_weights.value_or(true) && outer.constant(product.matrix);
  }
}

StateReport describe(const ExposedState& state, const std::string& label) {
  StateReport entry{label, state.name, state.input.name(), state.output.name(), state.start.has_value()};
  for (const auto& dim : state.input.type().tensor_type().shape().dim()) {
    if (dim.has_dim_value()) {
      entry.shape.emplace_back(dim.dim_value());
    } else {
      entry.shape.emplace_back(dim.dim_param().empty() ? "?" : dim.dim_param());
    }
  }
  entry.type = name_of(declared_fact(state.input).type);
  return entry;
}

void warn_about(const Layer& layer, const Site& site, Job& job) {
  const auto warn = [&](const std::string& text) { job.report.warn(label_of(site.node), text); };
  if (layer.runtime_misreads_defaults) {
    warn(
        "an absent activation_alpha or activation_beta takes the specification's default; ONNX Runtime ran the "
        "original with 0");
  }
  if (site.graph.is_overridable(layer.w) || site.graph.is_overridable(layer.r)) {
    warn(
        "the weights are also inputs and can still be overridden, which is slower; --freeze-initializers makes them "
        "constants");
  }
}

}  // namespace scanify
