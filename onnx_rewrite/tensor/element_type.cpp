#include "onnx_rewrite/tensor/element_type.hpp"

#include <array>
#include <string_view>

namespace onnx_rewrite {
namespace {

struct Description {
  std::string_view name;
  int bits;
};

Description describe(Type type) {
  constexpr auto kByNumber = std::to_array<Description>(
      {{"unknown", 0},        {"float32", 32},  {"uint8", 8},        {"int8", 8},           {"uint16", 16},
       {"int16", 16},         {"int32", 32},    {"int64", 64},       {"string", 0},         {"bool", 8},
       {"float16", 16},       {"float64", 64},  {"uint32", 32},      {"uint64", 64},        {"complex64", 64},
       {"complex128", 128},   {"bfloat16", 16}, {"float8e4m3fn", 8}, {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
       {"float8e5m2fnuz", 8}, {"uint4", 4},     {"int4", 4},         {"float4e2m1", 4},     {"float8e8m0", 8},
       {"uint2", 2},          {"int2", 2}});
  const auto number = static_cast<size_t>(type);
  return kByNumber.at(number < kByNumber.size() ? number : 0);
}

}  // namespace

int bits_of(Type type) { return describe(type).bits; }

std::string name_of(Type type) { return std::string(describe(type).name); }

std::optional<Type> type_named(std::string_view name) {
  for (int number = 1; name_of(static_cast<Type>(number)) != name_of(Type::unknown); ++number) {
    if (name_of(static_cast<Type>(number)) == name) return static_cast<Type>(number);
  }
  return std::nullopt;
}

bool is_floating(Type type) {
  return type == Type::float32 || type == Type::float64 || type == Type::float16 || type == Type::bfloat16;
}

bool is_computable(Type type) { return is_floating(type) || (bits_of(type) > 0 && type <= Type::uint64); }

}  // namespace onnx_rewrite
