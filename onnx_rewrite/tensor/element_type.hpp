#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace onnx_rewrite {

/// The numbers of TensorProto.DataType. A model may hold others.
enum class Type : int32_t {  // NOLINT(performance-enum-size): holds whatever number the file has
  unknown = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  string = 8,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  complex64 = 14,
  complex128 = 15,
  bfloat16 = 16,
};

/// 0 for strings, and for types newer than this library.
int bits_of(Type type);
inline int64_t bytes_of(Type type) { return bits_of(type) / 8; }
std::string name_of(Type type);
/// The type that `name_of` gives this name.
std::optional<Type> type_named(std::string_view name);

bool is_floating(Type type);

/// Whether Tensor can hold and compute with it: bool, the whole-byte integers and the four floating types.
bool is_computable(Type type);

}  // namespace onnx_rewrite
