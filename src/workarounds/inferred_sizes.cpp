#include <algorithm>

#include "onnx_rewrite/analysis/disagreements.hpp"
#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/target/safe_operators.hpp"
#include "src/workarounds/rules.hpp"

namespace scanify::workarounds {

/// Only an Einsum takes sizes from more than its first operand.
std::optional<Patch> hide_operand_sizes(const Site& site) {
  if (!runtimes_disagree_on(site.node, site.graph)) return std::nullopt;
  NodeFactory f(site.graph, label_of(site.node));
  NodeProto node = site.node;
  for (int at = 0; at < (is_op(node, "Einsum") ? node.input_size() : 1); ++at) {
    const Fact operand = site.graph.fact(input_of(node, at));
    const NodeProto* source = site.graph.producer(input_of(node, at));
    if (operand.rank() < 1 || (source != nullptr && hides_sizes(*source, site.graph))) continue;
    node.set_input(at, for_onnxruntime::hide_sizes(f.value(node.input(at)), operand.rank(), f).name);
  }
  if (std::ranges::equal(node.input(), site.node.input())) return std::nullopt;
  f.add(std::move(node));
  return f.take_patch();
}

std::optional<Patch> hide_slice_ends(const Site& site) {
  const auto cuts_a_dynamic_axis = [&](const AxisSlice& slice) {
    const Size size = site.graph.fact(input_of(site.node, 0)).dim(slice.axis.if_known().value_or(0));
    return !is_known(size) && !slice.takes_all(size) && !slice.reverses_all();
  };
  if (std::ranges::none_of(read_slice(site.node, site.graph), cuts_a_dynamic_axis)) return std::nullopt;

  NodeFactory f(site.graph, label_of(site.node));
  NodeProto slice = site.node;
  const Value ends = f.value(input_of(slice, 2));
  Value zero = f.op("Size", {f.value(slice.input(0))}) * f.number(Type::int64, 0);
  if (f.fact(ends).type == Type::int32) zero = f.cast(zero, Type::int32);
  set_input(slice, 2, (ends + zero).name);
  f.add(std::move(slice));
  return f.take_patch();
}

}  // namespace scanify::workarounds
