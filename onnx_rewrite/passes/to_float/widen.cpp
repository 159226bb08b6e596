#include <algorithm>
#include <array>
#include <set>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/order.hpp"
#include "onnx_rewrite/passes/to_float/to_float.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {
namespace {

constexpr int kFloat32 = static_cast<int>(Type::float32);

// Each `widen` returns whether it changed anything.

bool widen(TensorProto& tensor, Model& model) {
  if (!is_half(type_of(tensor))) return false;
  model.store(tensor, cast(required(model.read(tensor)), Type::float32));
  return true;
}

bool widen(onnx::TypeProto& type) {
  if (type.has_sequence_type()) return widen(*type.mutable_sequence_type()->mutable_elem_type());
  if (type.has_optional_type()) return widen(*type.mutable_optional_type()->mutable_elem_type());
  if (!is_half(static_cast<Type>(type.tensor_type().elem_type()))) return false;
  type.mutable_tensor_type()->set_elem_type(kFloat32);
  return true;
}

bool widen(NodeProto& node) {
  if (!is_standard_domain(node.domain()) && node.domain() != "com.microsoft") return false;
  constexpr std::array kTypeAttributes{
      "dtype", "output_datatype", "output_dtype", "precision", "softmax_precision", "stash_type", "to"};
  bool has_changed = false;
  for (AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_tp()) has_changed |= widen(*attribute.mutable_tp());
    if (std::ranges::count(kTypeAttributes, attribute.name()) > 0 && is_half(static_cast<Type>(attribute.i()))) {
      attribute.set_i(kFloat32);
      has_changed = true;
    }
  }
  return has_changed;
}

NodeProto cast_node(const std::string& from, const std::string& to, int type, Names& names) {
  NodeProto node = make_node("Cast", {from}, to);
  node.set_name(names.fresh(to + "/Cast"));
  set_attribute(node, int_attr("to", type));
  return node;
}

/// ONNX Runtime crashes on a float16 default that goes straight into a Cast, so a Reshape goes between them.
void shield_default(NodeProto& cast, Nodes& nodes, Names& names) {
  const std::string input = cast.input(0);
  const std::string shape = names.fresh(input + "/Shape");
  cast.set_input(0, names.fresh(input + "/Reshape"));
  *nodes.Add() = make_node("Shape", {input}, shape);
  *nodes.Add() = make_node("Reshape", {input, shape}, cast.input(0));
}

/// Puts a Cast between the nodes and each 16-bit input or output. `widens_outside` says which side gets float32.
bool cast_at_the_ends(Editor& editor, bool widens_outside) {
  GraphProto& graph = editor.graph();
  Names& names = editor.names();
  names.make_unique(graph);
  Renames inner_names;
  Nodes casts;
  const auto add_cast = [&](ValueInfoProto& info, bool is_input) {
    onnx::TypeProto wide = info.type();
    if (!widen(wide)) return;
    if (!wide.has_tensor_type()) fail("{} holds 16-bit tensors in a list, which no Cast converts", quote(info.name()));
    const int narrow = info.type().tensor_type().elem_type();
    if (widens_outside) *info.mutable_type() = wide;
    if (inner_names.contains(info.name())) return;  // An input that is an output too.
    const std::string& inner = inner_names[info.name()] = names.fresh(info.name() + "/inside");
    *casts.Add() = is_input ? cast_node(info.name(), inner, widens_outside ? narrow : kFloat32, names)
                            : cast_node(inner, info.name(), widens_outside ? kFloat32 : narrow, names);
  };
  for (ValueInfoProto& input : *graph.mutable_input()) add_cast(input, true);
  const Renames of_inputs = inner_names;
  for (ValueInfoProto& output : *graph.mutable_output()) add_cast(output, false);

  for (NodeProto& node : *graph.mutable_node()) rename_values(node, inner_names);
  for (TensorProto& tensor : *graph.mutable_initializer()) {
    if (!of_inputs.contains(tensor.name())) {
      tensor.set_name(renamed(tensor.name(), inner_names));
    } else if (widens_outside) {
      widen(tensor, editor.model());
    } else {
      const auto cast =
          std::ranges::find(casts, of_inputs.at(tensor.name()), [](const auto& node) { return node.output(0); });
      shield_default(*cast, *graph.mutable_node(), names);
    }
  }
  remove_where(*graph.mutable_value_info(), [&](const auto& info) { return inner_names.contains(info.name()); });
  graph.mutable_node()->Add(casts.begin(), casts.end());
  sort_nodes(graph);
  return !casts.empty();
}

}  // namespace

void widen_inputs_and_outputs(Editor& editor) { cast_at_the_ends(editor, true); }

bool widen_halves(Editor& editor) {
  GraphProto& main = editor.graph();
  bool has_changed = false;
  for_each_graph(main, [&](GraphProto& graph) {
    for (NodeProto& node : *graph.mutable_node()) has_changed |= widen(node);
    for (ValueInfoProto& info : *graph.mutable_value_info()) widen(*info.mutable_type());
    if (&graph == &main) return;
    for (auto* infos : {graph.mutable_input(), graph.mutable_output()}) {
      for (ValueInfoProto& info : *infos) widen(*info.mutable_type());
    }
  });

  // The default of an input has that input's type.
  NameSet inputs;
  for (const ValueInfoProto& input : main.input()) inputs.insert(input.name());
  std::set<const TensorProto*> defaults;
  for (const TensorProto& tensor : main.initializer()) {
    if (inputs.contains(tensor.name())) defaults.insert(&tensor);
  }
  for_each_tensor(main, [&](TensorProto& tensor) {
    if (!defaults.contains(&tensor)) has_changed |= widen(tensor, editor.model());
  });
  has_changed |= cast_at_the_ends(editor, false);
  if (has_changed && has_op(main.node(), "BitCast")) {
    fail("a BitCast may read the bits of a float16, so no type can change");
  }
  return has_changed;
}

}  // namespace onnx_rewrite
