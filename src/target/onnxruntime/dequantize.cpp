#include "src/target/onnxruntime/dequantize.hpp"

#include <algorithm>
#include <map>

#include "onnx_rewrite/graph/functions.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/rewrite/rewrite.hpp"

namespace scanify {
namespace {

/// The node that dequantizes a value, and the depth of its graph.
struct Origin {
  const NodeProto* node;
  std::optional<int> depth;  // Nothing once the value has left a branch or a function.
};

/// An operand that may come from a DequantizeLinear, of a node that the optimizer treats in its own way then.
struct Reading {
  const Site& reader;
  int operand;
  Origin origin;

  bool is_in_one_graph() const { return origin.depth == reader.scope.depth(); }
  auto key() const { return std::tuple(label_of(reader.node), operand, is_in_one_graph()); }
};

/// In any domain, or in a function that it calls.
bool dequantizes(const NodeProto& node, const ModelProto& model) {
  const auto is_dequantizer = [](const NodeProto& each) { return each.op_type() == "DequantizeLinear"; };
  const auto has_one = [&](const FunctionProto& function) { return any_node(function.node(), is_dequantizer); };
  // One function may call another, so all of them count.
  return is_dequantizer(node) || (callee_of(node, model) != nullptr && std::ranges::any_of(model.functions(), has_one));
}

/// The optimizer moves a DequantizeLinear past just these.
bool lets_quantization_through(const NodeProto& node) {
  return is_any_op(node, {"MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"});
}

using Origins = std::map<const NodeProto*, Origin>;

std::optional<Origin> origin_of(const Site& site, const Origins& origins) {
  const NodeProto& node = site.node;
  const ModelProto& model = site.scope.editor().model().proto;
  if (dequantizes(node, model)) {
    return Origin{&node, callee_of(node, model) == nullptr ? std::optional(site.scope.depth()) : std::nullopt};
  }
  const bool hides_its_nodes = is_op(node, "If") || callee_of(node, model) != nullptr;
  // The optimizer drops a node that does nothing, and then sees what is behind it.
  if (!hides_its_nodes && !lets_quantization_through(node) && !traits_of(node).may_do_nothing) return std::nullopt;
  for (const std::string& name : reads(node)) {
    const auto found = origins.find(site.scope.producer(name));
    if (found != origins.end()) return Origin{found->second.node, hides_its_nodes ? std::nullopt : found->second.depth};
  }
  for (const GraphProto* branch : subgraphs(node)) {
    for (const NodeProto& inner : branch->node()) {
      if (origins.contains(&inner)) return Origin{origins.at(&inner).node, std::nullopt};
    }
  }
  return std::nullopt;
}

/// `shields` says whether it will put something else between the operand and its reader.
void for_each_reading(Editor& editor, const std::function<bool(const Reading&)>& shields) {
  const ModelProto& model = editor.model().proto;
  if (!any_node(editor.graph().node(), [&](const NodeProto& node) { return dequantizes(node, model); })) return;
  Origins origins;
  rewrite_nodes(editor, [&](const Site& site) {
    bool is_shielded = false;
    const int operands =
        is_any_op(site.node, {"Gemm", "MatMul"}) ? 3 : static_cast<int>(lets_quantization_through(site.node));
    for (int at = 0; at < operands; ++at) {
      const std::string& name = input_of(site.node, at);
      const auto found = origins.find(site.scope.producer(name));
      if (found == origins.end()) continue;
      const Type type = site.scope.fact(name).type;
      if (is_floating(type) || type == Type::unknown) is_shielded |= shields({site, at, found->second});
    }
    if (const auto origin = origin_of(site, origins); origin && !is_shielded) origins.emplace(&site.node, *origin);
    return std::nullopt;
  });
}

/// The first name of the same value.
std::string before_identities(std::string name, Scope& scope) {
  for (const NodeProto* node = nullptr; (node = scope.producer(name)) != nullptr && is_op(*node, "Identity");) {
    name = input_of(*node, 0);
  }
  return name;
}

/// An output of the node, from operators that the optimizer leaves exact. Plain arithmetic is best, since constant
/// weights are then worked out once, at load. Otherwise a Sum of one term stands between.
Value shielded(const NodeProto& node, const std::string& output, NodeFactory& f) {
  const auto one_term_sum = [&] { return f.op("Sum", {f.value(output)}); };
  if (!is_op(node, "DequantizeLinear")) return one_term_sum();
  const Fact stored = f.scope().fact(input_of(node, 0));
  const Fact scale = f.scope().fact(input_of(node, 1));
  const bool has_one_scale = scale.shape && product_of(*scale.shape) == 1;
  const bool has_axis = scale.rank() == 1 && stored.shape && int_attribute(node, "block_size", 0) == 0;
  const bool is_float32 = scale.type == Type::float32 && int_attribute(node, "output_dtype", 0) <= 1;
  if (!is_computable(stored.type) || !is_float32 || !(has_one_scale || has_axis)) return one_term_sum();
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
    if (dequantizes(node, editor.model().proto)) dequantizers_.insert(label_of(node));
  });
  for_each_reading(editor, [&](const Reading& reading) {
    readings_.insert(reading.key());
    if (reading.is_in_one_graph() && reading.origin.depth > 0) inner_readers_.insert(reading.reader.node.op_type());
    return false;
  });
}

void DequantizeGuard::shield_new_readers() {
  std::map<const NodeProto*, std::map<std::string, std::string>> shields;  // By producer and output.
  std::map<const NodeProto*, NodeProto> readers;
  for_each_reading(editor_, [&](const Reading& reading) {
    const NodeProto& reader = reading.reader.node;
    const bool were_copied_together =
        !dequantizers_.contains(label_of(*reading.origin.node)) && inner_readers_.contains(reader.op_type());
    if (were_copied_together || readings_.contains(reading.key())) return false;
    const std::string value = before_identities(reader.input(reading.operand), reading.reader.scope);
    std::string& shield = shields[reading.reader.scope.producer(value)][value];
    if (shield.empty()) shield = editor_.names().fresh(value + "/exact");
    readers.try_emplace(&reader, reader).first->second.set_input(reading.operand, shield);
    return true;
  });
  if (shields.empty()) return;
  rewrite_nodes(editor_, [&](const Site& site) -> std::optional<Nodes> {
    if (!shields.contains(&site.node) && !readers.contains(&site.node)) return std::nullopt;
    Nodes nodes;
    *nodes.Add() = readers.contains(&site.node) ? readers.at(&site.node) : site.node;
    NodeFactory factory(site.scope, label_of(site.node));
    for (const auto& [value, shield] : shields[&site.node]) factory.bind(shielded(site.node, value, factory), shield);
    nodes.MergeFrom(factory.take());
    return nodes;
  });
}

}  // namespace scanify
