#include "onnx_rewrite/graph/node.hpp"
#include "src/import/import_scan.hpp"
#include "src/import/layer/import_layer.hpp"
#include "src/import/loop/import_loop.hpp"
#include "src/pipeline/describe.hpp"
#include "src/pipeline/stages.hpp"
#include "src/scan/tidy/tidy.hpp"

namespace scanify {
namespace {

bool is_needed(const Recurrence& it) { return it.site.graph.is_read(it.site.node) || it.exposes_state; }

Scans from_layer(Recurrence& it) {
  const Layer layer = read_layer(it.site.node, it.site.graph, !it.site.is_conditional);
  describe(layer, it.site.graph, it.entry);
  NodeFactory& factory = it.start_patch();
  if (!is_needed(it)) return {};
  warn_about(layer, it.site, it.job);
  note_if_kernel_is_faster(layer, it.site, it.job);
  const bool can_reverse = it.job.final_opset >= 10 && (it.job.may_use("Slice") || it.job.may_use("Gather"));
  const Backward backward =
      can_reverse && !it.is_unrolled() ? Backward::reversed_tensors : Backward::direction_attributes;
  const bool is_plain_scan = it.form() == Form::scan && !it.job.quantizes() && !it.job.target;
  return import_layer(it.site, layer, {backward, it.form() == Form::loop, is_plain_scan}, factory);
}

OrDeclined<Scans> from_scan(Recurrence& it) {
  if (it.is_kept && !it.exposes_state) return Declined{std::string(kKeptByName)};
  NodeFactory& factory = it.start_patch();
  if (!is_needed(it)) return Scans();
  Scan scan = import_scan(it.site, factory);
  tidy(scan, factory);
  describe(scan, factory.scope(), it.entry);
  return Scans{std::move(scan)};
}

/// A Loop that walks nothing gains nothing as a Scan, unless the target has no Loop, but it can be unrolled.
/// `not_a_walk` is why `import_loop` declined.
OrDeclined<Scan> from_counted_loop(Recurrence& it, const Declined& not_a_walk) {
  OrDeclined<Scan> scan = import_counted_loop(it.site, it.start_patch());
  if (!scan) return not_a_walk;
  if (it.form() == Form::scan && !it.job.may_use("Loop")) return scan;
  const Obstacle obstacle = it.job.unroller.obstacle(*scan, it.factory->scope());
  if (it.is_unrolled()) return obstacle ? *obstacle : std::move(scan);
  if (obstacle) return not_a_walk;
  return decline("{}; --loops --to unroll would write out its {}", not_a_walk.reason,
                 counted(scan->steps.number(), "step"));
}

/// Reports what --loops would find.
Declined without_the_loops_flag(Recurrence& it) {
  const auto found = it.job.entries_with_loops.find({it.entry.location, it.entry.name});
  if (found == it.job.entries_with_loops.end()) return decline("only --loops looks at it");
  it.entry = found->second;
  const bool would_convert = std::exchange(it.entry.outcome, Outcome::kept) == Outcome::scan;
  return {would_convert ? "--loops would convert it" : it.entry.reason};
}

OrDeclined<Scans> from_loop(Recurrence& it) {
  if (it.is_kept) return Declined{std::string(kKeptByName)};
  if (!it.job.converts_loops()) return without_the_loops_flag(it);
  OrDeclined<Scan> scan = import_loop(it.site, it.start_patch());
  if (!scan) scan = from_counted_loop(it, scan.declined());
  if (!scan) return scan.declined();
  describe(*scan, it.factory->scope(), it.entry);
  return Scans{std::move(*scan)};
}

}  // namespace

OrDeclined<Scans> import_stage(Recurrence& recurrence) {
  if (is_layer(recurrence.site.node)) return from_layer(recurrence);
  return is_op(recurrence.site.node, "Loop") ? from_loop(recurrence) : from_scan(recurrence);
}

}  // namespace scanify
