#include "onnx_rewrite/transform/raise_opset.hpp"

#include <onnx/version_converter/convert.h>

#include <algorithm>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"
#include "onnx_rewrite/transform/rewrite.hpp"

namespace onnx_rewrite {
namespace {

/// The first IR version that came with the opset.
int64_t ir_version_for(int opset) {
  constexpr std::array kFirstOpsets = {9, 10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 3 + (std::ranges::upper_bound(kFirstOpsets, opset) - kFirstOpsets.begin());
}

/// The converter wants Pad's `value` in constant mode, and leaves a stray one behind in the others.
void settle_pad_value(NodeProto& node) {
  const AttributeProto* mode = find_attribute(node, "mode");
  if (mode == nullptr || mode->s() == "constant") {
    set_attribute(node, float_attr("value", float_attribute(node, "value", 0)));
  } else {
    remove_attribute(node, "value");
  }
}

/// ONNX's converter drops metadata, functions and more from a model, so it only ever gets a model of one node.
ModelProto model_of(const Site& site, int opset) {
  ModelProto model;
  model.set_ir_version(ir_version_for(std::max(opset, 9)));
  model.add_opset_import()->set_version(opset);
  GraphProto& graph = *model.mutable_graph();
  NodeProto& node = *graph.add_node() = site.node;
  node.clear_domain();
  if (is_op(node, "Pad") && opset < 11) settle_pad_value(node);
  NameSet declared{""};
  for (const std::string& input : node.input()) {
    if (!declared.insert(input).second) continue;
    const Fact fact = site.scope.fact(input);
    const bool is_small = fact.shape && element_count(*fact.shape).value_or(kMaxContent + 1) <= kMaxContent;
    if (const std::optional<Tensor> constant = is_small ? site.scope.constant(input) : std::nullopt) {
      (*graph.add_initializer() = to_proto(*constant)).set_name(input);
    } else {
      *graph.add_input() = declare(input, fact);
    }
  }
  for (const std::string& output : node.output()) {
    if (!output.empty()) graph.add_output()->set_name(output);
  }
  return model;
}

/// ONNX's converter leaves out that Resize had other defaults before opset 11.
void keep_resize_meaning(NodeProto& node, const Site& site) {
  set_attribute(node, string_attr("coordinate_transformation_mode", "asymmetric"));
  const AttributeProto* mode = find_attribute(node, "mode");
  if (mode != nullptr && mode->s() != "nearest") return;
  if (is_op(site.node, "Resize")) {
    // It rounded down when enlarging and up when shrinking.
    const std::optional<Tensor> scales = site.scope.constant(input_of(site.node, 1));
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

/// Fails on the changes of meaning that ONNX's converter passes over.
void require_same_meaning(const Site& site, int from, int to) {
  const NodeProto& node = site.node;
  const auto crosses = [&](std::string_view op_type, int opset) {
    return is_op(node, op_type) && from < opset && opset <= to;
  };
  const auto is_set = [&](std::string_view name) { return int_attribute(node, name, 0) != 0; };
  if (crosses("Scan", 9)) fail("Scan has another meaning there");
  if (crosses("Dropout", 10) && site.scope.readers(output_of(node, 1)) > 0) fail("its mask has another type there");
  if (crosses("Hardmax", 13)) {
    const int64_t axis = int_attribute(node, "axis", 1);
    if (axis != -1 && axis != site.scope.fact(input_of(node, 0)).rank() - 1) fail("its axis has another meaning there");
  }
  if (crosses("AveragePool", 19) && is_set("ceil_mode") && is_set("count_include_pad")) {
    fail("ONNX Runtime averages its last window differently there");
  }
  if (crosses("GroupNormalization", 21)) fail("its scale and bias have another shape there");
}

std::optional<Nodes> raised(const Site& site, int from, int to) {
  const NodeProto& node = site.node;
  require_same_meaning(site, from, to);
  // These only gained element types, and hold tensors or graphs that the converter should not see.
  if (is_any_op(node, {"Constant", "ConstantOfShape", "If", "Loop", "Scan", "RNN", "GRU", "LSTM"})) return std::nullopt;
  if (is_op(node, "Hardmax") && from < 13 && to >= 13) return std::nullopt;  // Its last axis, then as now.

  GraphProto graph = onnx::version_conversion::ConvertVersion(model_of(site, from), to).graph();
  remove_where(*graph.mutable_initializer(),
               [&](const TensorProto& tensor) { return std::ranges::count(node.input(), tensor.name()) > 0; });
  NodeFactory factory(site.scope, label_of(node));
  Renames renames;
  const bool reaches_11 = from < 11 && to >= 11;
  for (NodeProto& made : fresh_copy(graph, renames, factory)) {
    if (made.op_type() == (is_op(node, "Upsample") && to >= 10 ? "Resize" : node.op_type())) {
      if (reaches_11 && is_op(made, "Resize")) keep_resize_meaning(made, site);
      if (reaches_11 && is_any_op(made, {"Clip", "Pad"})) retype_operands(made, factory);
      NodeProto heir = node;  // With the name, the doc string and the metadata.
      heir.set_op_type(made.op_type());
      *heir.mutable_input() = made.input();
      *heir.mutable_output() = made.output();
      *heir.mutable_attribute() = made.attribute();
      made = std::move(heir);
    }
    factory.add(std::move(made));
  }
  int next = 0;
  for (const std::string& output : node.output()) {
    if (!output.empty()) factory.bind(factory.value(renamed(graph.output().at(next++).name(), renames)), output);
  }
  return factory.take();
}

/// ONNX's assertions start with their own file, function and condition.
std::string reason_in(std::string_view message) {
  constexpr std::string_view kEnd = "` failed: ";
  const size_t end = message.find(kEnd);
  return one_line(end == std::string_view::npos ? message : message.substr(end + kEnd.size()));
}

void set_opset(Repeated<onnx::OperatorSetIdProto>& imports, int opset) {
  for (auto& import : imports) {
    if (is_standard_domain(import.domain())) import.set_version(opset);
  }
}

}  // namespace

bool changes_form(const NodeProto& node, int from, int to) { return form_since(node, from) != form_since(node, to); }

void raise_opset(Editor& editor, int opset) {
  const int from = editor.opset();
  if (opset <= from) return;
  // Facts are inferred at the model's opset, so no node changes until all are worked out.
  std::vector<std::optional<Nodes>> replacements;
  rewrite_nodes(editor, [&](const Site& site) {
    try {
      replacements.push_back(changes_form(site.node, from, opset) ? raised(site, from, opset) : std::nullopt);
      return std::nullopt;
    } catch (const std::exception& error) {
      fail("cannot raise ", printable(site.node.op_type()), ' ', quote(label_of(site.node)), " from opset ", from,
           " to ", opset, ": ", reason_in(error.what()), "; export the model at opset ", opset);
    }
  });
  auto next = replacements.begin();
  rewrite_nodes(editor, [&](const Site& /*site*/) { return std::move(*next++); });

  ModelProto& model = editor.model().proto;
  if (from == 0) model.add_opset_import()->set_domain("");
  set_opset(*model.mutable_opset_import(), opset);
  for (FunctionProto& function : *model.mutable_functions()) set_opset(*function.mutable_opset_import(), opset);
  model.set_ir_version(std::max(model.ir_version(), ir_version_for(opset)));
}

}  // namespace onnx_rewrite
