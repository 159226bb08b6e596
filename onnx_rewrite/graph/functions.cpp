#include "onnx_rewrite/graph/functions.hpp"

#include <map>

#include "onnx_rewrite/graph/compat.hpp"
#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {
namespace {

using Arguments = std::map<std::string, AttributeProto>;

/// An attribute that refers to an absent argument is absent.
void substitute(Nodes& nodes, const Arguments& arguments) {
  for (NodeProto& node : nodes) {
    for (GraphProto* graph : subgraphs(node)) substitute(*graph->mutable_node(), arguments);
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      const auto argument = arguments.find(attribute.ref_attr_name());
      if (attribute.ref_attr_name().empty() || argument == arguments.end()) continue;
      const std::string name = attribute.name();
      attribute = argument->second;
      attribute.set_name(name);
    }
    remove_where(*node.mutable_attribute(), [](const auto& attribute) { return !attribute.ref_attr_name().empty(); });
  }
}

}  // namespace

FunctionId id_of(const FunctionProto& function) { return {function.domain(), function.name(), overload_of(function)}; }

FunctionId id_of(const NodeProto& call) { return {call.domain(), call.op_type(), overload_of(call)}; }

const FunctionProto* callee_of(const NodeProto& node, const ModelProto& model) {
  for (const FunctionProto& function : model.functions()) {
    if (function.name() == node.op_type() && id_of(function) == id_of(node)) return &function;
  }
  return nullptr;
}

void pass_attributes(const NodeProto& call, const FunctionProto& function, Nodes& body) {
  Arguments arguments;
  for (const AttributeProto& attribute : default_attributes(function)) arguments[attribute.name()] = attribute;
  for (const AttributeProto& attribute : call.attribute()) arguments[attribute.name()] = attribute;
  substitute(body, arguments);
}

}  // namespace onnx_rewrite
