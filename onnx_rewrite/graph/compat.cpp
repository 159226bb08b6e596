#include "onnx_rewrite/graph/compat.hpp"

#include "onnx_rewrite/wire.hpp"

namespace onnx_rewrite {
namespace {

// ONNX 1.12 has no accessors for these fields, but keeps their bytes, so both versions read them by number.
constexpr int kNodeOverload = 8;
constexpr int kFunctionDefaults = 11;
constexpr int kFunctionOverload = 13;

std::vector<std::string> field_values(const google::protobuf::Message& message, int number) {
  const std::string bytes = message.SerializeAsString();
  std::vector<std::string> values;
  for (const WireField& field : wire_fields(bytes)) {
    if (field.number == number) values.emplace_back(field.content);
  }
  return values;
}

std::string last_or_empty(const std::vector<std::string>& values) { return values.empty() ? "" : values.back(); }

}  // namespace

std::string overload_of(const NodeProto& call) { return last_or_empty(field_values(call, kNodeOverload)); }

std::string overload_of(const FunctionProto& function) {
  return last_or_empty(field_values(function, kFunctionOverload));
}

std::vector<AttributeProto> default_attributes(const FunctionProto& function) {
  std::vector<AttributeProto> defaults;
  for (const std::string& bytes : field_values(function, kFunctionDefaults)) {
    if (AttributeProto attribute; attribute.ParseFromString(bytes)) defaults.push_back(std::move(attribute));
  }
  return defaults;
}

}  // namespace onnx_rewrite
