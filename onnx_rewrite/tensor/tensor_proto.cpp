#include "onnx_rewrite/tensor/tensor_proto.hpp"

#include <algorithm>

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {
namespace {

/// Calls `action` with the typed field that stores the proto's type, and the bytes that count in each entry.
template <class Action>
auto with_typed_field(const TensorProto& proto, Action action) {
  const int64_t width = std::max<int64_t>(bytes_of(type_of(proto)), 1);
  switch (type_of(proto)) {
    case Type::float32:
    case Type::complex64: return action(proto.float_data(), sizeof(float));
    case Type::float64:
    case Type::complex128: return action(proto.double_data(), sizeof(double));
    case Type::int64: return action(proto.int64_data(), width);
    case Type::uint32:
    case Type::uint64: return action(proto.uint64_data(), width);
    default: return action(proto.int32_data(), width);
  }
}

/// Spelled out, because reflection over every node of a large graph is slow.
void for_each_tensor_in(GraphProto& graph, const std::function<void(TensorProto&)>& visit) {
  for (NodeProto& node : *graph.mutable_node()) {
    for (AttributeProto& attribute : *node.mutable_attribute()) for_each_tensor(attribute, visit);
  }
  for (TensorProto& initializer : *graph.mutable_initializer()) visit(initializer);
  for (auto& sparse : *graph.mutable_sparse_initializer()) for_each_tensor(sparse, visit);
}

}  // namespace

std::optional<int64_t> expected_bytes(const TensorProto& proto) {
  const std::optional<int64_t> count = element_count(shape_of(proto));
  if (!count) {
    fail("tensor {} has the impossible shape [{}]; export the model again", quote(proto.name()),
         fmt::join(proto.dims(), ", "));
  }
  const int bits = bits_of(type_of(proto));
  if (bits == 0) return std::nullopt;
  return bits >= 8 ? *count * (bits / 8) : ((*count * bits) + 7) / 8;
}

void check_size(const TensorProto& proto, int64_t stored_bytes) {
  const int64_t expected = expected_bytes(proto).value_or(stored_bytes);
  if (expected != stored_bytes) {
    fail("tensor {} holds {} bytes, but {}[{}] takes {}; export the model again", quote(proto.name()), stored_bytes,
         name_of(type_of(proto)), fmt::join(proto.dims(), ", "), expected);
  }
}

void check_size(const TensorProto& proto) {
  const int64_t typed = with_typed_field(proto, [](const auto& field, int64_t width) { return field.size() * width; });
  check_size(proto, proto.raw_data().empty() ? typed : std::ssize(proto.raw_data()));
}

Tensor from_proto(const TensorProto& proto) {
  check_size(proto);
  std::string bytes = proto.raw_data();
  if (bytes.empty()) {
    with_typed_field(proto, [&](const auto& field, size_t width) {
      for (const auto& entry : field) bytes.append(reinterpret_cast<const char*>(&entry), width);
    });
  }
  return {type_of(proto), shape_of(proto), std::move(bytes)};
}

TensorProto header_of(const Tensor& tensor) {
  TensorProto proto;
  proto.set_data_type(static_cast<int32_t>(tensor.type()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  return proto;
}

TensorProto to_proto(const Tensor& tensor) {
  TensorProto proto = header_of(tensor);
  proto.set_raw_data(tensor.bytes());
  return proto;
}

void for_each_tensor(google::protobuf::Message& message, const std::function<void(TensorProto&)>& visit) {
  const google::protobuf::Descriptor* descriptor = message.GetDescriptor();
  if (descriptor == TensorProto::descriptor()) {
    visit(dynamic_cast<TensorProto&>(message));
    return;
  }
  if (descriptor == GraphProto::descriptor()) {
    for_each_tensor_in(dynamic_cast<GraphProto&>(message), visit);
    return;
  }
  const google::protobuf::Reflection* reflection = message.GetReflection();
  for (int index = 0; index < descriptor->field_count(); ++index) {
    const google::protobuf::FieldDescriptor* field = descriptor->field(index);
    if (field->message_type() == nullptr) continue;
    if (field->is_repeated()) {
      for (int item = 0; item < reflection->FieldSize(message, field); ++item) {
        for_each_tensor(*reflection->MutableRepeatedMessage(&message, field, item), visit);
      }
    } else if (reflection->HasField(message, field)) {
      for_each_tensor(*reflection->MutableMessage(&message, field), visit);
    }
  }
}

}  // namespace onnx_rewrite
