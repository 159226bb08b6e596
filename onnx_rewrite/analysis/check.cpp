#include "onnx_rewrite/analysis/check.hpp"

#include <onnx/checker.h>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/file/encoding.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {

std::optional<std::string> too_new(const ModelProto& model) {
  if (opset_of(model) > newest_opset()) return cat("opset ", opset_of(model));
  if (model.ir_version() > onnx::IR_VERSION) return cat("IR version ", model.ir_version());
  return std::nullopt;
}

std::optional<std::string> checker_fault(const Model& model) {
  ModelProto skeleton = model.proto;
  // Their sizes were checked when they were read.
  for_each_tensor(skeleton, [&](TensorProto& tensor) {
    if (model.payload(tensor) == nullptr) return;
    forget_location(tensor);
    tensor.add_dims(0);
  });
  try {
    onnx::checker::check_model(skeleton);
    return std::nullopt;
  } catch (const std::exception& error) {
    return one_line(error.what());
  }
}

}  // namespace onnx_rewrite
