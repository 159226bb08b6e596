#include "onnx_rewrite/analysis/check.hpp"

#include <onnx/checker.h>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/file/encoding.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {

std::optional<std::string> too_new(const ModelProto& model) {
  if (opset_of(model) > newest_opset()) return fmt::format("opset {}", opset_of(model));
  if (model.ir_version() > onnx::IR_VERSION) return fmt::format("IR version {}", model.ir_version());
  return std::nullopt;
}

std::optional<std::string> checker_fault(Model& model) {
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
  return fault;
}

}  // namespace onnx_rewrite
