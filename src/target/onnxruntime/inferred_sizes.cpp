#include "src/target/onnxruntime/inferred_sizes.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/disagreements.hpp"
#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/analysis/slice.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/target/onnxruntime/operators.hpp"

namespace scanify::for_onnxruntime {
namespace {

Patch rounding_down(const Site& site) {
  Patch patch;
  remove_attribute(*patch.nodes.Add() = site.node, "ceil_mode");
  return patch;
}

/// Only an Einsum takes sizes from more than its first operand.
std::optional<Patch> with_hidden_operands(const Site& site) {
  NodeFactory f(site.graph, label_of(site.node));
  NodeProto node = site.node;
  for (int at = 0; at < (is_op(node, "Einsum") ? node.input_size() : 1); ++at) {
    const Fact operand = site.graph.fact(input_of(node, at));
    const NodeProto* source = site.graph.producer(input_of(node, at));
    if (operand.rank() < 1 || (source != nullptr && hides_sizes(*source, site.graph))) continue;
    node.set_input(at, hide_sizes(f.value(node.input(at)), operand.rank(), f).name);
  }
  if (std::ranges::equal(node.input(), site.node.input())) return std::nullopt;
  f.add(std::move(node));
  return f.take_patch();
}

}  // namespace

bool keep_wrong_sizes_from_inference(Editor& editor, bool may_hide) {
  bool has_hidden = false;
  // Once a pool rounds down, the sizes behind it are known, and may be miscounted in their turn.
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    Graph(editor, kTrustOnlyFixedSizes).rewrite_nested([&](const Site& site) -> std::optional<Patch> {
      if (!runtimes_disagree_on(site.node, site.graph)) return std::nullopt;
      if (rounds_up_in_vain(site.node, site.graph)) {
        has_changed = true;
        return rounding_down(site);
      }
      has_hidden |= may_hide;
      return may_hide ? with_hidden_operands(site) : std::nullopt;
    });
  }
  return has_hidden;
}

bool hide_the_ends_of_slices(Editor& editor) {
  bool has_changed = false;
  Graph(editor, kTrustOnlyFixedSizes).rewrite_nested([&](const Site& site) -> std::optional<Patch> {
    const auto cuts_a_free_axis = [&](const AxisSlice& slice) {
      const Size size = site.graph.fact(input_of(site.node, 0)).dim(slice.axis.if_known().value_or(0));
      return !is_known(size) && !slice.takes_all(size) && !slice.reverses_all();
    };
    if (std::ranges::none_of(read_slice(site.node, site.graph), cuts_a_free_axis)) return std::nullopt;
    NodeFactory f(site.graph, label_of(site.node));
    NodeProto slice = site.node;
    const Value ends = f.value(input_of(slice, 2));
    Value zero = f.op("Size", {f.value(slice.input(0))}) * f.number(Type::int64, 0);
    if (f.fact(ends).type == Type::int32) zero = f.cast(zero, Type::int32);
    set_input(slice, 2, (ends + zero).name);
    f.add(std::move(slice));
    has_changed = true;
    return f.take_patch();
  });
  return has_changed;
}

}  // namespace scanify::for_onnxruntime
