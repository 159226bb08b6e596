#include "onnx_rewrite/analysis/check.hpp"

#include <onnx/checker.h>

#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/file/encoding.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {
namespace {

/// ONNX's own inference takes time that is quadratic in the number of subgraphs, so this goes node by node.
std::optional<std::string> fault_in_types(const GraphProto& graph, Scope& scope) {
  for (const NodeProto& node : graph.node()) {
    const int opset = scope.editor().opset();
    if (const auto fault = form_since(node, opset) > 0 ? schema_fault(node, scope, opset) : std::nullopt) {
      return fmt::format("{} {} at opset {}: {}", printable(node.op_type()), quote(label_of(node)), opset, *fault);
    }
    for (const GraphProto* inner : subgraphs(node)) {
      Scope inner_scope(scope, *inner, subgraph_inputs(node, scope));
      if (auto fault = fault_in_types(*inner, inner_scope)) return fault;
    }
  }
  for (const auto* infos : {&graph.output(), &graph.value_info()}) {
    for (const ValueInfoProto& info : *infos) {
      const Type declared = declared_fact(info).type;
      const Type inferred = scope.fact(info.name()).type;
      if (declared == Type::unknown || inferred == Type::unknown || declared == inferred) continue;
      return fmt::format("{} is declared as {}, but is {}", quote(info.name()), name_of(declared), name_of(inferred));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> too_new(const ModelProto& model) {
  if (opset_of(model) > newest_opset()) return fmt::format("opset {}", opset_of(model));
  if (model.ir_version() > onnx::IR_VERSION) return fmt::format("IR version {}", model.ir_version());
  return std::nullopt;
}

std::optional<std::string> checker_fault(Editor& editor) {
  Model& model = editor.model();
  // A tensor whose data is not in the proto is shown to the checker as an empty one. Its size was checked when it was
  // read.
  std::vector<std::pair<TensorProto*, TensorProto>> hidden;
  for_each_tensor(model.proto, [&](TensorProto& tensor) {
    if (model.payload(tensor) == nullptr) return;
    hidden.emplace_back(&tensor, tensor);
    forget_location(tensor);
    tensor.add_dims(0);
  });
  std::optional<std::string> fault;
  try {
    onnx::checker::check_model(model.proto);
  } catch (const std::exception& error) {
    fault = one_line(error.what());
  }
  for (auto& [place, tensor] : hidden) *place = std::move(tensor);
  if (fault) return fault;
  Scope scope(editor);
  return fault_in_types(editor.graph(), scope);
}

}  // namespace onnx_rewrite
