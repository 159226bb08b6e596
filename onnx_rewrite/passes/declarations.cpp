#include "onnx_rewrite/passes/declarations.hpp"

#include <algorithm>
#include <set>

#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/graph/node.hpp"

namespace onnx_rewrite {
namespace {

/// A declared size that inference does not confirm.
struct UnconfirmedSize {
  onnx::TensorShapeProto::Dimension* declared;
  Size inferred;
};

void find_unconfirmed(Repeated<ValueInfoProto>& infos, Scope& scope, std::vector<UnconfirmedSize>& unconfirmed) {
  for (ValueInfoProto& info : infos) {
    const Fact declared = declared_fact(info);
    for (int axis = 0; axis < declared.rank(); ++axis) {
      if (!is_known(declared.dim(axis))) continue;
      const Size inferred = scope.fact(info.name()).dim(axis);
      if (inferred != declared.dim(axis)) unconfirmed.push_back({mutable_shape(info).mutable_dim(axis), inferred});
    }
  }
}

/// Only the first step of a Loop's body is known, but its declarations must hold for that one too.
std::vector<Fact> first_inputs(const NodeProto& node, const GraphProto& body, Scope& scope) {
  if (!is_op(node, "Loop")) return subgraph_inputs(node, scope);
  std::vector<Fact> facts;
  for (int at = 0; at < body.input_size(); ++at) {
    const Fact fact = at < 2 ? declared_fact(body.input(at)) : scope.fact(input_of(node, at));
    facts.push_back({fact.type, fact.shape});
  }
  return facts;
}

void find_unconfirmed(GraphProto& graph, Scope& scope, std::vector<UnconfirmedSize>& unconfirmed) {
  find_unconfirmed(*graph.mutable_value_info(), scope, unconfirmed);
  for (NodeProto& node : *graph.mutable_node()) {
    for (GraphProto* inner : subgraphs(node)) {
      Scope inner_scope(scope, *inner, first_inputs(node, *inner, scope));
      find_unconfirmed(*inner->mutable_input(), inner_scope, unconfirmed);
      find_unconfirmed(*inner->mutable_output(), inner_scope, unconfirmed);
      find_unconfirmed(*inner, inner_scope, unconfirmed);
    }
  }
}

bool is_negative(const ValueInfoProto& info, int axis) {
  return info.type().tensor_type().shape().dim(axis).dim_value() < 0;
}

/// Some exporters write -1 for a dynamic dimension. To ONNX it is a number, which contradicts any that it can infer.
void clear_negative_sizes(GraphProto& graph) {
  for (auto* infos : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (ValueInfoProto& info : *infos) {
      for (int axis = 0; axis < declared_fact(info).rank(); ++axis) {
        if (is_negative(info, axis)) mutable_shape(info).mutable_dim(axis)->clear_dim_value();
      }
    }
  }
}

}  // namespace

void fix_declared_sizes(Scope& scope, const Dims& fixed) {
  Editor& editor = scope.editor();
  for (auto* infos : {editor.graph().mutable_output(), editor.graph().mutable_value_info()}) {
    for (ValueInfoProto& info : *infos) {
      const Fact declared = declared_fact(info, fixed);
      const Fact inferred = scope.fact(info.name());
      for (int axis = 0; declared.rank() == inferred.rank() && axis < declared.rank(); ++axis) {
        if (!is_known(inferred.dim(axis)) || !(is_known(declared.dim(axis)) || is_negative(info, axis))) continue;
        mutable_shape(info).mutable_dim(axis)->set_dim_value(inferred.dim(axis).number());
      }
    }
  }
  for_each_graph(editor.graph(), clear_negative_sizes);
}

void declare_output_sizes(Scope& main) {
  for (ValueInfoProto& output : *main.editor().graph().mutable_output()) {
    const Fact inferred = main.fact(output.name());
    if (!output.type().has_tensor_type() || !inferred.shape || inferred.runtimes_disagree_on_shape()) continue;
    if (!declared_fact(output).shape) mutable_shape(output) = declare("", inferred).type().tensor_type().shape();
    for (int axis = 0; declared_fact(output).rank() == inferred.rank() && axis < inferred.rank(); ++axis) {
      if (is_known(inferred.dim(axis))) {
        mutable_shape(output).mutable_dim(axis)->set_dim_value(inferred.dim(axis).number());
      }
    }
  }
}

BySize<std::string> names_of_dynamic_dims(Scope& scope) {
  BySize<std::string> names;
  for (const ValueInfoProto& input : scope.editor().graph().input()) {
    for (int64_t axis = 0; const auto& dim : input.type().tensor_type().shape().dim()) {
      const Size size = scope.fact(input.name()).dim(axis++);
      if (is_symbolic(size) && names_a_size(dim.dim_param())) names.emplace(size, dim.dim_param());
    }
  }
  return names;
}

void forget_stale_sizes(Editor& editor) {
  clear_unconfirmed_sizes(editor);
  Scope scope(editor);
  const BySize<std::string> names = names_of_dynamic_dims(scope);
  std::vector<UnconfirmedSize> unconfirmed;
  find_unconfirmed(*editor.graph().mutable_output(), scope, unconfirmed);
  for (const UnconfirmedSize& size : unconfirmed) {
    size.declared->clear_dim_value();
    if (names.contains(size.inferred)) size.declared->set_dim_param(names.at(size.inferred));
  }
}

bool clear_unconfirmed_sizes(Editor& editor) {
  Scope scope(editor);
  std::set<Size, Size::Order> dynamic_dims;
  for (const ValueInfoProto& input : editor.graph().input()) {
    for (const Size& size : scope.fact(input.name()).shape.value_or(Sizes())) {
      if (is_symbolic(size)) dynamic_dims.insert(size);
    }
  }
  std::vector<UnconfirmedSize> unconfirmed;
  find_unconfirmed(editor.graph(), scope, unconfirmed);
  for (const UnconfirmedSize& size : unconfirmed) size.declared->clear_dim_value();
  return std::ranges::any_of(unconfirmed,
                             [&](const UnconfirmedSize& size) { return dynamic_dims.contains(size.inferred); });
}

}  // namespace onnx_rewrite
