#include "src/import/import_scan.hpp"
#include "src/import/layer/import_layer.hpp"
#include "src/import/loop/import_loop.hpp"
#include "src/pipeline/conversion.hpp"
#include "src/scan/tidy/tidy.hpp"
#include "src/target/target_file.hpp"

namespace scanify {
namespace {

/// From this hidden size on a step costs what its products cost, in a Scan as in a kernel.
constexpr int64_t kSmallestAsFastAsKernel = 512;

void warn_of_surprises(const Layer& layer, const NodeConversion& conversion) {
  if (layer.runtime_misreads_defaults) {
    conversion.warn(
        "an absent activation_alpha or activation_beta takes the specification's default; ONNX Runtime ran the "
        "original with 0");
  }
  if (conversion.site.graph.is_overridable(layer.w) || conversion.site.graph.is_overridable(layer.r)) {
    conversion.warn(
        "the weights are also inputs and can still be overridden, which is slower; --freeze-initializers makes them "
        "constants");
  }
}

bool has_faster_kernel(const Layer& layer, const Site& site) {
  const Target& runtime = default_runtime();
  return layer.hidden_size.if_known() < kSmallestAsFastAsKernel && !runtime.obstacle(site.node, site.graph) &&
         !runtime.is_slow(site.node, site.graph);
}

Scans from_layer(NodeConversion& conversion) {
  const Site& site = conversion.site;
  const Layer layer = read_layer(site.node, site.graph, !site.is_conditional);
  conversion.row.describe(layer, site.graph);
  NodeFactory& factory = conversion.start_patch();
  if (!site.graph.is_read(site.node)) return {};
  warn_of_surprises(layer, conversion);
  conversion.row.has_faster_kernel = has_faster_kernel(layer, site);

  const Plan& plan = conversion.plan();
  const bool can_reverse =
      conversion.destination.opset >= 10 && (plan.runtime.has("Slice") || plan.runtime.has("Gather"));
  const LayerNeeds needs{.backward = can_reverse && plan.form != Form::unroll ? Backward::reversed_tensors
                                                                              : Backward::direction_attributes,
                         .may_have_no_steps = plan.form == Form::loop,
                         .may_project_in_body = plan.form == Form::scan && !plan.uses_int8() && !plan.has_target,
                         .carried_states = conversion.row.carried_states};
  return import_layer(site, layer, needs, factory);
}

Scans from_scan(NodeConversion& conversion) {
  NodeFactory& factory = conversion.start_patch();
  if (!conversion.site.graph.is_read(conversion.site.node)) return {};
  Scan scan = import_scan(conversion.site, factory);
  tidy(scan, factory);
  conversion.row.describe(scan, factory.scope());
  return {std::move(scan)};
}

/// A Loop that iterates over no tensor gains nothing as a Scan, unless the runtime has no Loop, but it can be unrolled.
OrDeclined<Scan> from_counted_loop(NodeConversion& conversion, const Declined& why_no_scan) {
  const Plan& plan = conversion.plan();
  const bool is_unrolled = plan.form == Form::unroll;
  if (!is_unrolled && (plan.form != Form::scan || plan.runtime.has("Loop"))) {
    return Declined{why_no_scan.reason + hint_to_unroll(conversion.site)};
  }
  OrDeclined<Scan> scan = import_counted_loop(conversion.site, false, conversion.start_patch());
  if (!scan && (is_unrolled || !plan.is_form_fixed)) {
    scan = import_counted_loop(conversion.site, /*may_change_shapes=*/true, conversion.start_patch());
  }
  if (!scan) return why_no_scan;
  const Obstacle obstacle = is_unrolled || scan->may_change_shapes
                                ? conversion.unroller.obstacle(*scan, conversion.factory->scope())
                                : std::nullopt;
  return obstacle ? *obstacle : std::move(scan);
}

OrDeclined<Scans> from_loop(NodeConversion& conversion) {
  if (!conversion.plan().converts_loops) return Declined{conversion.row.reason};  // `advise_on_loops` has given it.
  conversion.row.reason.clear();
  OrDeclined<Scan> scan = import_loop(conversion.site, conversion.start_patch());
  if (!scan) scan = from_counted_loop(conversion, scan.declined());
  if (!scan) return scan.declined();
  conversion.row.describe(*scan, conversion.factory->scope());
  return Scans{std::move(*scan)};
}

}  // namespace

OrDeclined<Scans> import_node(NodeConversion& conversion) {
  if (is_layer(conversion.site.node)) return from_layer(conversion);
  return is_op(conversion.site.node, "Loop") ? from_loop(conversion) : from_scan(conversion);
}

}  // namespace scanify
