#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "onnx_rewrite/proto.hpp"
#include "onnx_rewrite/tensor/tensor.hpp"

namespace onnx_rewrite {

/// Tensors of this size and up are kept out of the proto.
inline constexpr int64_t kLargeTensorBytes = 1024;

/// The external_data key by which a TensorProto refers to its Payload. It never reaches a file.
inline constexpr std::string_view kPayloadKey = "onnx_rewrite.payload";

/// The data of a large or external tensor.
struct Payload {
  Tensor data;
  int field = TensorProto::kRawDataFieldNumber;  // Where it goes when it is written inside the model.
  bool external = false;
};

/// A model whose large tensors stay where they were found. The proto holds no large data, so it is
/// cheap to copy and to check, however large the weights are.
struct Model {
  ModelProto proto;
  std::vector<Payload> payloads;
  std::vector<std::filesystem::path> data_files;  // Empty unless it came with external data.

  void attach(TensorProto& tensor, Payload payload);
  /// It is null if the data is in the proto.
  const Payload* payload(const TensorProto& tensor) const;

  /// It gives nothing if the element type is not computable.
  std::optional<Tensor> read(const TensorProto& tensor) const;
  /// Gives the proto other data. It keeps its name.
  void store(TensorProto& proto, const Tensor& tensor);
  /// The graph may be any of the model's.
  void add_initializer(GraphProto& graph, const std::string& name, const Tensor& tensor);
};

/// The version that is imported for the standard operators, or 0. Of several, ONNX Runtime takes the last.
int opset_of(const Repeated<onnx::OperatorSetIdProto>& imports);
inline int opset_of(const ModelProto& model) { return opset_of(model.opset_import()); }

/// Sets the version in every import of the standard operators.
void set_opset(Repeated<onnx::OperatorSetIdProto>& imports, int opset);

inline bool is_standard_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

}  // namespace onnx_rewrite
