#pragma once

#include "onnx_rewrite/proto.hpp"
#include "onnx_rewrite/tensor/tensor.hpp"

namespace onnx_rewrite {

inline Type type_of(const TensorProto& proto) { return static_cast<Type>(proto.data_type()); }
inline Shape shape_of(const TensorProto& proto) { return {proto.dims().begin(), proto.dims().end()}; }

/// The raw bytes that the type and shape call for; nothing for strings and unknown types.
std::optional<int64_t> expected_bytes(const TensorProto& proto);

/// Fails, naming the tensor, if the shape disagrees with `stored_bytes`.
void check_size(const TensorProto& proto, int64_t stored_bytes);
/// Checks the size of the data in the proto's own fields.
void check_size(const TensorProto& proto);

/// Reads the proto's own raw or typed field.
Tensor from_proto(const TensorProto& proto);

/// Type and shape, without data.
TensorProto header_of(const Tensor& tensor);
TensorProto to_proto(const Tensor& tensor);

/// Visits every tensor in a model: initializers, attributes, sparse parts, at any depth.
void for_each_tensor(google::protobuf::Message& message, const std::function<void(TensorProto&)>& visit);

}  // namespace onnx_rewrite
