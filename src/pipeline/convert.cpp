// The heart of the pipeline: each recurrence is imported as Scans, which are transformed and emitted.

#include <algorithm>

#include "src/emit/emit_scan.hpp"
#include "src/emit/unroll.hpp"
#include "src/import/import_scan.hpp"
#include "src/import/layer/import_layer.hpp"
#include "src/import/layer/native_layer.hpp"
#include "src/import/loop/import_loop.hpp"
#include "src/import/loop/stacking.hpp"
#include "src/import/recurrence.hpp"
#include "src/pipeline/describe.hpp"
#include "src/pipeline/state_exposure.hpp"
#include "src/pipeline/unroll_plan.hpp"
#include "src/scan/int8/quantize.hpp"
#include "src/scan/tidy/tidy.hpp"

namespace scanify {
namespace {

/// Below it, quantizing each step's state costs more than the 8-bit products save.
constexpr int64_t kSmallestFastInt8 = 256;

constexpr std::string_view kKept = "--keep names it";

/// A recurrence on its way through the three stages.
struct Recurrence {
  const Site& site;
  NodeReport& entry;
  bool is_kept;
  std::unique_ptr<NodeFactory> factory;  // Collects the patch that will take its place.

  NodeFactory& start_patch() { return *(factory = std::make_unique<NodeFactory>(site.graph, entry.name)); }
};

using Scans = std::vector<Scan>;

class Converter {
 public:
  explicit Converter(Job& job)
      : job_(job), states_(job), declared_lengths_(job.unrolls() ? plan_unrolling(job) : DeclaredLengths()) {}

  void run() {
    rewrite_nodes(job_.editor, [&](const Site& site) {
      states_.follow(site);
      const bool is_reported = is_recurrence(site.node) && (!is_op(site.node, "Scan") || job_.looks_at_scans());
      if (is_reported) return convert(site);
      return loop_outputs_.contains(input_of(site.node, 0)) ? stack_directly(site) : std::nullopt;
    });
    report_nodes_in_functions();
    job_.kept.require_all_found(job_.report.draft().nodes);
    if (!job_.has_invalid_node) states_.finish();
  }

 private:
  std::optional<Patch> convert(const Site& site) {
    Recurrence it{site, job_.report.enter(site.node, site.location), job_.kept.contains(site.node)};
    std::optional<Patch> patch;
    try {
      patch = it.is_kept && is_layer(site.node) ? keep_native(it) : through_scans(it);
    } catch (const InputError& error) {
      leave(it, error.what());
      const bool must_go = is_layer(site.node) || (is_op(site.node, "Scan") && job_.unrolls());
      if (must_go && !it.is_kept) it.entry.outcome = Outcome::refused;
      job_.has_invalid_node = job_.has_invalid_node || it.entry.outcome == Outcome::refused;
    }
    if (it.is_kept) it.entry.reason = kKept;
    job_.has_replaced_nodes = job_.has_replaced_nodes || patch;
    return patch;
  }

  std::optional<Patch> through_scans(Recurrence& it) {
    OrDeclined<Scans> scans = import(it);
    if (!scans) return leave(it, scans.declined().reason);
    bool has_changed = !is_op(it.site.node, "Scan") || (job_.unrolls() && !it.is_kept);
    for (Scan& scan : *scans) has_changed = transform(scan, it) || has_changed;
    if (!has_changed) {
      it.entry.reason = "no flag changes it";
      return std::nullopt;
    }
    if (!it.is_kept) it.entry.outcome = job_.unrolls() ? Outcome::unrolled : Outcome::scan;
    for (Scan& scan : *scans) emit(std::move(scan), it);
    Patch patch = it.factory->take_patch();
    remember_new_nodes(patch, it);
    return patch;
  }

  // Import.

  OrDeclined<Scans> import(Recurrence& it) {
    if (is_layer(it.site.node)) return from_layer(it);
    return is_op(it.site.node, "Loop") ? from_loop(it) : from_scan(it);
  }

  /// Only an exposed state keeps a recurrence that nobody reads.
  bool is_needed(const Site& site) const { return site.graph.is_read(site.node) || states_.asks_for(site.node); }

  Scans from_layer(Recurrence& it) {
    const Layer layer = read_layer(it.site.node, it.site.graph, !it.site.is_conditional);
    describe(layer, it.site.graph, it.entry);
    NodeFactory& factory = it.start_patch();
    if (!is_needed(it.site)) return {};
    warn_about(layer, it.site, job_);
    const bool can_reverse = job_.editor.opset() >= 10 && !job_.unrolls();
    return import_layer(it.site, layer, can_reverse ? Backward::reversed_tensors : Backward::backward_sequences,
                        factory);
  }

  OrDeclined<Scans> from_scan(Recurrence& it) {
    if (it.is_kept && !states_.asks_for(it.site.node)) return Declined{std::string(kKept)};
    NodeFactory& factory = it.start_patch();
    if (!is_needed(it.site)) return Scans();
    Scan scan = import_scan(it.site, factory);
    tidy(scan, factory);
    describe(scan, factory.scope(), it.entry);
    return Scans{std::move(scan)};
  }

  OrDeclined<Scans> from_loop(Recurrence& it) {
    if (it.is_kept) return Declined{std::string(kKept)};
    if (!job_.options.loops) return as_with_the_flag(it.entry);
    OrDeclined<Scan> scan = import_loop(it.site, it.start_patch());
    if (!scan) scan = counted_loop(it, scan.declined());
    if (!scan) return scan.declined();
    describe(*scan, it.factory->scope(), it.entry);
    loop_outputs_.insert(it.site.node.output().begin(), it.site.node.output().end());
    return Scans{std::move(*scan)};
  }

  /// A Loop that walks nothing gains nothing as a Scan, but it can be unrolled.
  OrDeclined<Scan> counted_loop(Recurrence& it, const Declined& as_a_walk) {
    OrDeclined<Scan> scan = import_counted_loop(it.site, it.start_patch());
    if (!scan) return as_a_walk;
    if (const Obstacle obstacle = unroller_.obstacle(*scan, it.factory->scope()))
      return job_.unrolls() ? *obstacle : as_a_walk;
    if (job_.unrolls()) return scan;
    return decline("{}; --loops --to unroll would write out its {}", as_a_walk.reason,
                   counted(scan->steps.number(), "step"));
  }

  Declined as_with_the_flag(NodeReport& entry) const {
    const auto found = job_.entries_with_loops.find({entry.location, entry.name});
    if (found == job_.entries_with_loops.end()) return decline("only --loops looks at it");
    entry = found->second;
    const bool would_convert = std::exchange(entry.outcome, Outcome::kept) == Outcome::scan;
    return {would_convert ? std::string(kLoopsWouldConvert) : entry.reason};
  }

  // Transform. Each step returns whether it changed the Scan.

  bool transform(Scan& scan, Recurrence& it) {
    bool has_changed = states_.expose(scan, it.site, *it.factory);
    if (job_.quantizes() && !it.is_kept) has_changed |= quantize(scan, it);
    it.entry.quantized = it.entry.quantized || multiplies_in_8_bits(scan);
    return has_changed;
  }

  bool quantize(Scan& scan, Recurrence& it) {
    if (multiplies_in_8_bits(scan)) return false;
    if (const Obstacle obstacle = quantize_to_int8(scan, *it.factory)) {
      warn(it, "stays in floating point, because " + obstacle->reason);
      return false;
    }
    if (it.entry.hidden_size.value_or(kSmallestFastInt8) < kSmallestFastInt8) {
      warn(it,
           fmt::format("too small to gain speed from int8, which takes a hidden size of about {}", kSmallestFastInt8));
    }
    return true;
  }

  // Emit.

  void emit(Scan scan, Recurrence& it) {
    if (has_no_result(scan)) return;
    if (job_.unrolls() && !it.is_kept) {
      take_declared_length(scan, it);
      const Obstacle obstacle = unroller_.obstacle(scan, it.factory->scope());
      if (!obstacle) {
        unroller_.emit(scan, *it.factory);
        return;
      }
      // The refusal stands only if an output turns out to depend on the Scan.
      it.entry.outcome = Outcome::refused;
      it.entry.reason = obstacle->reason;
    }
    emit_scan(std::move(scan), *it.factory);
  }

  static bool has_no_result(const Scan& scan) { return scan.states.empty() && scan.outputs.empty(); }

  void take_declared_length(Scan& scan, Recurrence& it) {
    const auto declared = declared_lengths_.find({it.entry.location, it.entry.name});
    if (is_known(scan.steps) || declared == declared_lengths_.end()) return;
    scan.steps = declared->second;
    warn(it, fmt::format("unrolled for the {} that value_info declares, which could not be confirmed",
                         counted(declared->second, "step")));
  }

  // The nodes that stay.

  std::optional<Patch> keep_native(Recurrence& it) {
    const Layer layer = read_layer(it.site.node, it.site.graph, !it.site.is_conditional);
    describe(layer, it.site.graph, it.entry);
    NativeLayer native(it.site, layer);
    if (!states_.expose(native, it.site, it.start_patch())) return std::nullopt;
    it.factory->add(native.node());
    return it.factory->take_patch();
  }

  std::nullopt_t leave(Recurrence& it, const std::string& reason) {
    it.entry.reason = reason;
    const bool is_loop = is_op(it.site.node, "Loop");
    const std::string why = is_loop ? "it stays a Loop: " + reason : reason;
    states_.leave_alone(it.site.node, why);
    if (it.is_kept || is_layer(it.site.node)) return std::nullopt;
    if (job_.quantizes()) warn(it, "stays in floating point, because " + why);
    if (job_.unrolls() && is_loop) warn(it, "the result still has this Loop: " + reason);
    return std::nullopt;
  }

  void report_nodes_in_functions() {
    for (const FunctionProto& function : job_.editor.model().proto.functions()) {
      for_each_node(function.node(), [&](const NodeProto& node) {
        if (!is_recurrence(node) || (is_op(node, "Scan") && !(job_.looks_at_scans() && job_.kept.contains(node))))
          return;
        job_.report.enter(node, function.name()).reason =
            job_.kept.contains(node) ? kKept : "only --loops looks at a Loop in a function";
      });
    }
  }

  void remember_new_nodes(const Patch& patch, const Recurrence& it) {
    std::set<std::string> labels;  // The copies of a body's node share one.
    for (const NodeProto& node : patch.nodes) {
      if (it.entry.outcome == Outcome::unrolled || is_op(node, "Scan"))
        labels.insert(job_.editor.names().original(label_of(node)));
    }
    const size_t place = *job_.replaced_entries.insert(job_.report.draft().nodes.size() - 1).first;
    for (const std::string& label : labels) job_.entries_by_new_node.emplace(label, place);
  }

  void warn(const Recurrence& it, const std::string& text) { job_.report.warn(it.entry.name, text); }

  Job& job_;
  StateExposure states_;
  DeclaredLengths declared_lengths_;
  Unroller unroller_;
  NameSet loop_outputs_;  // Of the Loops that were converted.
};

}  // namespace

void convert_recurrences(Job& job) { Converter(job).run(); }

}  // namespace scanify
