#include "onnx_rewrite/passes/opset/raise_opset.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/analysis/disagreements.hpp"
#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/operators/opset_changes.hpp"
#include "onnx_rewrite/passes/opset/version_converter.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {
namespace {

/// The experimental operators, which ended with opset 9. The ONNX library no longer knows them, and ONNX Runtime does.
bool is_dropped(const NodeProto& node, int from, int to) {
  return from < 10 && to >= 10 &&
         is_any_op(node, {"Affine", "ConstantFill", "Crop", "DynamicSlice", "GivenTensorFill", "GRUUnit", "ImageScaler",
                          "ParametricSoftplus", "Scale", "ScaledTanh"});
}

/// Spells out what ONNX's converter would misread.
NodeProto spelled_out(NodeProto node, int opset) {
  node.clear_domain();
  while (!node.input().empty() && node.input().rbegin()->empty()) node.mutable_input()->RemoveLast();
  if (is_op(node, "Pad") && opset < 11) {
    // It wants `value` in constant mode, and leaves a stray one behind in the others.
    if (string_attribute(node, "mode", "constant") == "constant") {
      set_attribute(node, float_attr("value", float_attribute(node, "value", 0)));
    } else {
      remove_attribute(node, "value");
    }
  }
  return node;
}

/// The converter crashes on such a node.
void require_well_formed(const NodeProto& node, int opset) {
  if (lacks_an_operand(node, opset)) fail("it lacks an operand");
  NameSet seen;
  for (const AttributeProto& attribute : node.attribute()) {
    if (!seen.insert(attribute.name()).second) fail("it has the attribute {} twice", quote(attribute.name()));
  }
}

/// The converter drops metadata, functions and more from a model, so it only ever gets single nodes. The names in this
/// graph of one start with `prefix`.
GraphProto graph_of(const Site& site, int opset, const std::string& prefix) {
  require_well_formed(site.node, opset);
  GraphProto graph;
  NodeProto& node = *graph.add_node() = spelled_out(site.node, opset);
  Renames renames;
  for (const std::string& input : node.input()) {
    if (input.empty() || !renames.emplace(input, prefix + input).second) continue;
    const Fact fact = site.graph.fact(input);
    if (const std::optional<Tensor> constant = fact.is_small() ? site.graph.constant(input) : std::nullopt) {
      (*graph.add_initializer() = to_proto(*constant)).set_name(prefix + input);
    } else {
      *graph.add_input() = declare(prefix + input, fact);
    }
  }
  for (const std::string& output : node.output()) {
    if (!output.empty()) graph.add_output()->set_name(renames[output] = prefix + output);
  }
  rename_values(node, renames);
  return graph;
}

/// ONNX's converter leaves out that Resize had other defaults before opset 11.
void keep_resize_meaning(NodeProto& node, const Site& site) {
  set_attribute(node, string_attr("coordinate_transformation_mode", "asymmetric"));
  if (string_attribute(node, "mode", "nearest") != "nearest") return;
  if (is_op(site.node, "Resize")) {
    // It rounded down when enlarging and up when shrinking.
    const std::optional<Tensor> scales = site.graph.constant(input_of(site.node, 1));
    const auto enlarges = [](double scale) { return scale >= 1; };
    if (!scales || !std::ranges::all_of(to_reals(*scales), enlarges)) fail("its rounding has no equal there");
  }
  set_attribute(node, string_attr("nearest_mode", "floor"));
}

/// When the attributes of Clip and Pad become operands, ONNX's converter makes them float32 whatever the data is.
void retype_operands(NodeProto& node, NodeFactory& factory) {
  const Type type = factory.scope().fact(input_of(node, 0)).type;
  if (type == Type::unknown || type == Type::float32) return;
  for (int at = is_op(node, "Clip") ? 1 : 2; at < node.input_size(); ++at) {
    if (!node.input(at).empty()) {
      node.set_input(at, factory.name_of(factory.cast(factory.folded(node.input(at)), type)));
    }
  }
}

/// From opset 12 ONNX Runtime takes the largest finite float16 for an absent bound, where it let infinity through.
void keep_clip_unbounded(NodeProto& node, NodeFactory& factory) {
  if (factory.scope().fact(input_of(node, 0)).type != Type::float16) return;
  for (const auto& [index, bound] : {std::pair(1, -INFINITY), std::pair(2, INFINITY)}) {
    if (input_of(node, index).empty()) set_input(node, index, factory.name_of(factory.number(Type::float16, bound)));
  }
}

/// From opset 19 the data must have the type of the scale.
void quantize_floats_only(NodeProto& node, NodeFactory& factory) {
  if (factory.scope().fact(input_of(node, 0)).type != Type::int32) return;
  node.set_input(0, factory.cast(factory.value(node.input(0)), Type::float32).name);
}

/// Adds what ONNX's converter left out when it made `made` from the node at `site`.
void correct_the_converter(NodeProto& made, const Site& site, NodeFactory& factory, int from, int to) {
  const bool reaches_11 = from < 11 && to >= 11;
  if (reaches_11 && is_op(made, "Resize")) keep_resize_meaning(made, site);
  if (reaches_11 && is_any_op(made, {"Clip", "Pad"})) retype_operands(made, factory);
  if (from < 12 && to >= 11 && is_op(made, "Clip")) keep_clip_unbounded(made, factory);
  if (from < 19 && to >= 19 && is_op(made, "QuantizeLinear")) quantize_floats_only(made, factory);
}

/// Fails on the changes of meaning that ONNX's converter passes over.
void require_same_meaning(const Site& site, int from, int to) {
  const NodeProto& node = site.node;
  const auto crosses = [&](std::string_view op_type, int opset) {
    return is_op(node, op_type) && from < opset && opset <= to;
  };
  if (is_dropped(node, from, to)) fail("the operator no longer exists there");
  if (const Obstacle obstacle = changes_meaning({node, site.graph}, {from, to})) fail("{}", obstacle->reason);
  if (crosses("Dropout", 10) && site.graph.is_read(output_of(node, 1))) fail("its mask has another type there");
  if (crosses("Dropout", 12) && site.graph.is_read(output_of(node, 1))) {
    fail("ONNX Runtime gives its mask other values there");
  }
  const bool is_pool = crosses("AveragePool", 22) || crosses("LpPool", 22) || crosses("MaxPool", 22);
  if (is_pool && int_attribute(node, "ceil_mode", 0) != 0 && runtimes_disagree_on(node, site.graph)) {
    fail("a last window that starts in the padding no longer counts there");
  }
}

bool needs_converter(const NodeProto& node, int from, int to) {
  // These only gained element types, and hold tensors or graphs that the converter should not see.
  if (is_any_op(node, {"Constant", "ConstantOfShape", "If", "Loop", "Scan", "RNN", "GRU", "LSTM"})) return false;
  if (is_op(node, "Hardmax") && from < 13 && to >= 13) return false;  // Its last axis, then as now.
  if (is_op(node, "ThresholdedRelu")) return false;  // Experimental before opset 10, with the same meaning.
  return changes_form(node, from, to);
}

/// The nodes that replace the one at `site`, given what the converter made of its `graph_of`.
Patch raised(const Site& site, GraphProto graph, const std::string& prefix, int from, int to) {
  const NodeProto& node = site.node;
  Renames renames;
  for (const std::string& input : node.input()) renames[prefix + input] = input;
  remove_where(*graph.mutable_initializer(),
               [&](const TensorProto& tensor) { return renames.contains(tensor.name()); });
  NodeFactory factory(site.graph, label_of(node));
  for (NodeProto& made : fresh_copy(graph, renames, factory)) {
    if (made.op_type() == (is_op(node, "Upsample") && to >= 10 ? "Resize" : node.op_type())) {
      correct_the_converter(made, site, factory, from, to);
      NodeProto replacement = node;  // This keeps the name, the doc string and the metadata.
      replacement.set_op_type(made.op_type());
      *replacement.mutable_input() = made.input();
      *replacement.mutable_output() = made.output();
      *replacement.mutable_attribute() = made.attribute();
      made = std::move(replacement);
    }
    // The converter flattens the operand of a Softmax, and then restores its shape, which may hold a 0.
    if (is_op(made, "Reshape") && !is_op(node, "Reshape") && to >= 14) set_attribute(made, int_attr("allowzero", 1));
    factory.add(std::move(made));
  }
  int next = 0;
  for (const std::string& output : node.output()) {
    if (!output.empty()) factory.bind(factory.value(renamed(graph.output().at(next++).name(), renames)), output);
  }
  return factory.take_patch();
}

/// Calls `visit` on each node, and names the node if that fails.
void for_each_site(Editor& editor, int to, const std::function<void(const Site&)>& visit) {
  visit_nodes(editor, [&](const Site& site) {
    try {
      visit(site);
    } catch (const InputError& error) {
      fail("cannot raise {} {} from opset {} to {}: {}; export the model at opset {}", printable(site.node.op_type()),
           quote(label_of(site.node)), editor.opset(), to, error.what(), to);
    }
  });
}

/// What takes the place of each node, in the order of `rewrite_nodes`.
std::vector<std::optional<Patch>> replacements_for(Editor& editor, int from, int to) {
  const auto prefix = [](size_t index) { return fmt::format("{}/", index); };

  std::vector<GraphProto> graphs;
  for_each_site(editor, to, [&](const Site& site) {
    require_same_meaning(site, from, to);
    if (needs_converter(site.node, from, to)) graphs.push_back(graph_of(site, from, prefix(graphs.size())));
  });
  std::vector<ConvertedGraph> converted = convert_version(graphs, from, to);
  std::vector<std::optional<Patch>> replacements;
  size_t next = 0;
  for_each_site(editor, to, [&](const Site& site) {
    std::optional<Patch>& patch = replacements.emplace_back();
    if (!needs_converter(site.node, from, to)) return;
    if (!converted[next].refusal.empty()) fail("{}", converted[next].refusal);
    patch = raised(site, std::move(converted[next].graph), prefix(next), from, to);
    ++next;
  });
  return replacements;
}

}  // namespace

bool is_affected_by_raising(const NodeProto& node, int from, int to) {
  return changes_form(node, from, to) || is_dropped(node, from, to);
}

void raise_opset(Editor& editor, int opset) {
  const int from = editor.opset();
  if (opset <= from) return;
  // Facts are inferred at the model's opset, so no node changes until all are worked out.
  std::vector<std::optional<Patch>> replacements = replacements_for(editor, from, opset);
  auto next = replacements.begin();
  rewrite_nodes(editor, [&](const Site& /*site*/) { return std::move(*next++); });

  ModelProto& model = editor.model().proto;
  if (from == 0) model.add_opset_import()->set_domain("");
  set_opset(*model.mutable_opset_import(), opset);
  for (FunctionProto& function : *model.mutable_functions()) set_opset(*function.mutable_opset_import(), opset);
  model.set_ir_version(std::max(model.ir_version(), ir_version_for(opset)));
}

}  // namespace onnx_rewrite
