#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/import/layer/lower.hpp"
#include "src/import/layer/weights.hpp"
#include "src/import/loop/loop.hpp"
#include "src/import/loop/stacking.hpp"
#include "src/pipeline/marks.hpp"
#include "src/pipeline/steps.hpp"

namespace scanify {
namespace {

/// Below it, quantizing each step's state costs more than the 8-bit products save.
constexpr int64_t kSmallestFastInt8 = 256;

class ScanMaker {
 public:
  explicit ScanMaker(Job& job) : job_(job) {}

  std::optional<Nodes> operator()(const Site& site) {
    if (is_recurrent(site.node)) return recorded(site, &ScanMaker::from_layer);
    if (is_op(site.node, "Loop")) return recorded(site, &ScanMaker::from_loop);
    if (is_op(site.node, "Scan") && unrolls()) return recorded(site, &ScanMaker::from_scan);
    return loop_outputs_.contains(input_of(site.node, 0)) ? stack_directly(site) : std::nullopt;
  }

 private:
  /// Gives nothing, and the reason in the entry, for a node that stays.
  using Maker = std::optional<Nodes> (ScanMaker::*)(const Site&, NodeReport&);

  bool unrolls() const { return job_.options.to == Form::unroll; }
  bool is_kept(const Site& site) { return job_.kept.contains(site.node); }

  std::optional<Nodes> recorded(const Site& site, Maker make) {
    NodeReport& entry = job_.ledger.enter(site.node, site.location);
    std::optional<Nodes> nodes;
    try {
      nodes = (this->*make)(site, entry);
    } catch (const InputError& error) {
      entry.reason = error.what();
      if (is_recurrent(site.node) && !is_kept(site)) entry.outcome = Outcome::refused;
    }
    if (is_kept(site)) entry.reason = "--keep names it";
    if (!nodes && unrolls() && is_op(site.node, "Loop") && !is_kept(site)) {
      warn(site, "the result still has this Loop: " + entry.reason);
    }
    if (!nodes) return std::nullopt;
    entry.outcome = Outcome::scan;
    mark_scans(*nodes, job_.ledger.draft().nodes.size() - 1);
    return nodes;
  }

  std::optional<Nodes> from_scan(const Site& site, NodeReport& /*entry*/) {
    if (is_kept(site)) return std::nullopt;
    Nodes same;
    if (is_read(site)) *same.Add() = site.node;
    return same;
  }

  std::optional<Nodes> from_loop(const Site& site, NodeReport& entry) {
    if (is_kept(site)) return std::nullopt;
    Nodes nodes = loop_as_scan(site);
    entry.direction = "forward";
    if (!job_.options.loops) fail("--loops would convert it");
    if (job_.options.quantize != Quantize::none) warn(site, "stays in floating point, because it is a Loop");
    loop_outputs_.insert(site.node.output().begin(), site.node.output().end());
    return nodes;
  }

  std::optional<Nodes> from_layer(const Site& site, NodeReport& entry) {
    const Layer layer = read_layer(site.node, site.scope, !site.is_conditional);
    entry.direction = layer.direction;
    entry.input_size = layer.input_size.if_known();
    entry.hidden_size = layer.hidden_size.if_known();
    entry.attributes = peculiarities(layer);
    entry.constant_weights = site.scope.constant(layer.w) && site.scope.constant(layer.r);
    if (is_kept(site)) return std::nullopt;
    if (!is_read(site)) return Nodes();

    const Lowering lowering{.quantize = quantizes(layer, site),
                            .direction_attributes = unrolls() || job_.editor.opset() < 10};
    entry.quantized = lowering.quantize || layer.is_8_bit;
    warn_about(layer, site);
    // The operator's own inference knows more about its outputs than that of the nodes that replace it.
    for (const std::string& output : site.node.output()) site.scope.fact(output);
    NodeFactory factory(site.scope, entry.name);
    lower(layer, lowering, factory);
    return factory.take();
  }

  bool quantizes(const Layer& layer, const Site& site) {
    if (job_.options.quantize == Quantize::none || layer.is_8_bit) return false;
    const std::optional<std::string> obstacle = quantization_obstacle(layer, site.scope);
    if (obstacle) {
      warn(site, "stays in floating point, because " + *obstacle);
    } else if (layer.hidden_size.if_known() < kSmallestFastInt8) {
      warn(site,
           fmt::format("too small to gain speed from int8, which takes a hidden size of about {}", kSmallestFastInt8));
    }
    return !obstacle;
  }

  void warn_about(const Layer& layer, const Site& site) {
    if (layer.direction != "forward" && job_.editor.opset() < 10 && !unrolls()) {
      warn(site,
           "at opset 9 a backward Scan needs direction attributes, which some runtimes ignore; --opset 10 avoids them");
    }
    if (layer.runtime_misreads_defaults) {
      warn(site,
           "an absent activation_alpha or activation_beta takes the specification's default; ONNX Runtime ran the "
           "original with 0");
    }
    if (site.scope.is_overridable(layer.w) || site.scope.is_overridable(layer.r)) {
      warn(site,
           "the weights are also inputs and can still be overridden, which is slower; --freeze-initializers makes them "
           "constants");
    }
  }

  void warn(const Site& site, const std::string& text) { job_.ledger.warn(label_of(site.node), text); }

  Job& job_;
  NameSet loop_outputs_;  // Of the Loops that were converted.
};

}  // namespace

void make_scans(Job& job) {
  rewrite_nodes(job.editor, ScanMaker(job));
  for (const FunctionProto& function : job.editor.model().proto.functions()) {
    for_each_node(function.node(), [&](const NodeProto& node) {
      if (!is_recurrent(node) && !is_op(node, "Loop")) return;
      job.ledger.enter(node, function.name()).reason =
          job.kept.contains(node) ? "--keep names it" : "only --loops looks at a Loop in a function";
    });
  }
}

}  // namespace scanify
