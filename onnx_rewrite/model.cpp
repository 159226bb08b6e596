#include "onnx_rewrite/model.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {

void Model::attach(TensorProto& tensor, Payload payload) {
  onnx::StringStringEntryProto& entry = *tensor.add_external_data();
  entry.set_key(std::string(kPayloadKey));
  entry.set_value(std::to_string(payloads.size()));
  payloads.push_back(std::move(payload));
}

const Payload* Model::payload(const TensorProto& tensor) const {
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() != kPayloadKey) continue;
    const size_t index = std::strtoull(entry.value().c_str(), nullptr, 10);
    if (index >= payloads.size()) fail("tensor {} uses the reserved key {}", quote(tensor.name()), kPayloadKey);
    return &payloads[index];
  }
  return nullptr;
}

std::optional<Tensor> Model::read(const TensorProto& tensor) const {
  if (!is_computable(type_of(tensor))) return std::nullopt;
  const Payload* stored = payload(tensor);
  return stored != nullptr ? stored->data.reinterpreted(type_of(tensor), shape_of(tensor)) : from_proto(tensor);
}

void Model::store(TensorProto& proto, const Tensor& tensor) {
  const std::string name = proto.name();
  const bool is_large = tensor.byte_size() >= kLargeTensorBytes;
  proto = is_large ? header_of(tensor) : to_proto(tensor);
  proto.set_name(name);
  if (is_large) attach(proto, {.data = tensor, .external = !data_files.empty()});
}

void Model::add_initializer(GraphProto& graph, const std::string& name, const Tensor& tensor) {
  TensorProto& initializer = *graph.add_initializer();
  initializer.set_name(name);
  store(initializer, tensor);
}

int opset_of(const Repeated<onnx::OperatorSetIdProto>& imports) {
  int64_t version = 0;
  for (const auto& import : imports) {
    if (is_standard_domain(import.domain())) version = import.version();
  }
  return static_cast<int>(std::clamp<int64_t>(version, 0, std::numeric_limits<int>::max()));
}

void set_opset(Repeated<onnx::OperatorSetIdProto>& imports, int opset) {
  for (auto& import : imports) {
    if (is_standard_domain(import.domain())) import.set_version(opset);
  }
}

}  // namespace onnx_rewrite
