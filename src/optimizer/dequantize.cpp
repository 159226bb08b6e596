#include "src/optimizer/dequantize.hpp"

#include <map>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/transform/rewrite.hpp"

namespace scanify {
namespace {

/// An operand that comes from a DequantizeLinear.
struct Reading {
  const NodeProto* dequantizer;
  const NodeProto* reader;
  int operand;
  bool is_in_one_graph;

  auto key() const { return std::tuple(label_of(*dequantizer), label_of(*reader), is_in_one_graph); }
};

bool is_dropped_by_the_optimizer(const NodeProto& node, Scope& scope) {
  if (!is_any_op(node, {"Identity", "Dropout", "Cast"}) || node.input_size() > 2) return false;
  const Type type = scope.fact(input_of(node, 0)).type;
  return is_op(node, "Cast") ? static_cast<int64_t>(type) == int_attribute(node, "to", -1) : output_of(node, 1).empty();
}

std::vector<Reading> readings_in(Editor& editor) {
  std::vector<Reading> readings;
  if (!has_op(editor.graph().node(), "DequantizeLinear")) return readings;
  std::map<const NodeProto*, int> depths;
  rewrite_nodes(editor, [&](const Site& site) {
    if (is_op(site.node, "DequantizeLinear")) depths[&site.node] = site.scope.depth();
    if (!is_any_op(site.node, {"Gemm", "MatMul", "MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"})) {
      return std::nullopt;
    }
    for (int at = 0; at < site.node.input_size(); ++at) {
      const NodeProto* source = site.scope.producer(site.node.input(at));
      while (source != nullptr && is_dropped_by_the_optimizer(*source, site.scope)) {
        source = site.scope.producer(input_of(*source, 0));
      }
      if (depths.contains(source)) readings.push_back({source, &site.node, at, depths[source] == site.scope.depth()});
    }
    return std::nullopt;
  });
  return readings;
}

/// The node's value, from operators that the optimizer leaves exact. Plain arithmetic is best, since constant weights
/// are then worked out once, at load. Otherwise a Sum of one term stands between.
Value shielded(const NodeProto& node, NodeFactory& f) {
  const Fact stored = f.scope().fact(input_of(node, 0));
  const Fact scale = f.scope().fact(input_of(node, 1));
  const bool has_one_scale = scale.shape && element_count(*scale.shape) == 1;
  const bool has_axis = scale.rank() == 1 && stored.shape && int_attribute(node, "block_size", 0) == 0;
  const bool is_float32 = scale.type == Type::float32 && int_attribute(node, "output_dtype", 0) <= 1;
  if (!is_computable(stored.type) || !is_float32 || !(has_one_scale || has_axis)) {
    return f.op("Sum", {f.value(output_of(node, 0))});
  }
  Shape along_axis;
  if (!has_one_scale) {
    along_axis.assign(stored.rank() - checked_axis(int_attribute(node, "axis", 1), stored.rank()), 1);
    along_axis[0] = -1;
  }
  const auto parameter = [&](int index) { return f.op("Reshape", {f.folded(node.input(index)), f.ints(along_axis)}); };
  Value values = f.cast(f.value(input_of(node, 0)), Type::float32);
  if (!input_of(node, 2).empty()) values = values - f.cast(parameter(2), Type::float32);
  return values * parameter(1);
}

}  // namespace

DequantizeGuard::DequantizeGuard(Editor& editor) : editor_(editor) {
  for_each_node(editor.graph().node(), [&](const NodeProto& node) {
    if (is_op(node, "DequantizeLinear")) dequantizers_.insert(label_of(node));
  });
  for (const Reading& reading : readings_in(editor)) readings_.insert(reading.key());
}

void DequantizeGuard::shield_new_readers() {
  std::map<const NodeProto*, std::string> shields;
  std::map<const NodeProto*, NodeProto> readers;
  for (const Reading& reading : readings_in(editor_)) {
    // A new dequantizer was copied together with its readers.
    if (!dequantizers_.contains(label_of(*reading.dequantizer)) || readings_.contains(reading.key())) continue;
    std::string& shield = shields[reading.dequantizer];
    if (shield.empty()) shield = editor_.names().fresh(output_of(*reading.dequantizer, 0) + "/exact");
    readers.try_emplace(reading.reader, *reading.reader).first->second.set_input(reading.operand, shield);
  }
  if (shields.empty()) return;
  rewrite_nodes(editor_, [&](const Site& site) -> std::optional<Nodes> {
    if (!shields.contains(&site.node) && !readers.contains(&site.node)) return std::nullopt;
    Nodes nodes;
    *nodes.Add() = readers.contains(&site.node) ? readers.at(&site.node) : site.node;
    if (shields.contains(&site.node)) {
      NodeFactory factory(site.scope, label_of(site.node));
      factory.bind(shielded(site.node, factory), shields.at(&site.node));
      nodes.MergeFrom(factory.take());
    }
    return nodes;
  });
}

}  // namespace scanify
