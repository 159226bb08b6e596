#include "onnx_rewrite/wire.hpp"

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kLengthDelimited = 2, kFixed32 = 5 };

std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) fail("it ends in the middle of a field");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(take(bytes, 1)[0]);
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) return value;
  }
  fail("it is not protobuf");
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

}  // namespace

const google::protobuf::Descriptor* WireField::message_type(const google::protobuf::Descriptor& parent) const {
  const google::protobuf::FieldDescriptor* field = content.empty() ? nullptr : parent.FindFieldByNumber(number);
  return field != nullptr ? field->message_type() : nullptr;
}

std::vector<WireField> wire_fields(std::string_view message) {
  std::vector<WireField> fields;
  while (!message.empty()) {
    const std::string_view start = message;
    const uint64_t tag = take_varint(message);
    if (tag < 8 || tag > UINT32_MAX) fail("it is not protobuf");
    std::string_view content;
    switch (tag % 8) {
      case kVarint: take_varint(message); break;
      case kFixed64: take(message, 8); break;
      case kFixed32: take(message, 4); break;
      case kLengthDelimited: content = take(message, take_varint(message)); break;
      default: fail("it is not protobuf");
    }
    fields.push_back({static_cast<int>(tag / 8), start.substr(0, start.size() - message.size()), content});
  }
  return fields;
}

std::string wire_header(int number, uint64_t length) {
  return varint((static_cast<uint64_t>(number) * 8) + kLengthDelimited) + varint(length);
}

}  // namespace onnx_rewrite
