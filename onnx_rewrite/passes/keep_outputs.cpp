#include "onnx_rewrite/passes/keep_outputs.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/declarations.hpp"

namespace onnx_rewrite {
namespace {

[[noreturn]] void refuse_unknown_output(const std::string& name, const GraphProto& graph) {
  const auto named = std::ranges::find(graph.node(), name, &NodeProto::name);
  if (!name.empty() && named != graph.node().end()) {
    fail("{} is a node, and an output must be a value; that node gives {}", quote(name),
         quote_some({named->output().begin(), named->output().end()}));
  }
  const auto defines_it = [&](const NodeProto& node) { return std::ranges::count(node.output(), name) > 0; };
  if (!name.empty() && any_node(graph.node(), defines_it)) {
    fail("{} exists only inside a branch or a loop, so it cannot be an output", quote(name));
  }
  std::vector<std::string> outputs;
  for (const ValueInfoProto& output : graph.output()) outputs.push_back(output.name());
  fail("the model has no value {} to make an output{}; its outputs are {}", quote(name),
       offer_nearest(name, defined_names(graph)), quote_some(outputs));
}

ValueInfoProto declaration_as_output(const std::string& name, Scope& scope) {
  const GraphProto& graph = scope.editor().graph();
  const auto output = std::ranges::find(graph.output(), name, &ValueInfoProto::name);
  if (output != graph.output().end()) return *output;
  if (name.empty() || !scope.defines(name)) refuse_unknown_output(name, graph);

  Fact fact = scope.fact(name);
  // The sizes in value_info are often stale, so only its type and rank count.
  if (const auto info = std::ranges::find(graph.value_info(), name, &ValueInfoProto::name);
      info != graph.value_info().end()) {
    const Fact declared = declared_fact(*info);
    if (fact.type == Type::unknown) fact.type = declared.type;
    if (!fact.shape && declared.shape) fact.shape = Sizes(declared.rank());
  }
  if (fact.type == Type::unknown || !fact.shape) {
    fail("{} can be an output only as a tensor of a known type and rank; declare those in value_info", quote(name));
  }
  ValueInfoProto declaration = declare(name, fact);
  const BySize<std::string> dim_names = names_of_dynamic_dims(scope);
  for (int axis = 0; axis < fact.rank(); ++axis) {
    const auto dim_name = dim_names.find(fact.dim(axis));
    if (dim_name != dim_names.end()) mutable_shape(declaration).mutable_dim(axis)->set_dim_param(dim_name->second);
  }
  return declaration;
}

}  // namespace

void keep_outputs(Model& model, const std::vector<std::string>& names) {
  Editor editor(model);
  GraphProto& graph = editor.graph();
  Repeated<ValueInfoProto> outputs;
  NameSet wanted;
  {
    Scope scope(editor);
    for (const std::string& name : names) {
      if (!wanted.insert(name).second) fail("{} is named twice as an output", quote(name));
      *outputs.Add() = declaration_as_output(name, scope);
    }
  }
  *graph.mutable_output() = std::move(outputs);
  remove_where(*graph.mutable_value_info(), [&](const ValueInfoProto& info) { return wanted.contains(info.name()); });

  const NameSet read = remove_dead_nodes(*graph.mutable_node(), wanted);
  remove_where(*graph.mutable_input(), [&](const ValueInfoProto& input) { return !read.contains(input.name()); });
  editor.spare_nothing();
  editor.finish();
}

}  // namespace onnx_rewrite
