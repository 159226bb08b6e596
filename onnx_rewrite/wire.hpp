#pragma once

// Protobuf's parser copies every byte it meets. To leave weights in their file, load and save step
// through the outer layers of the encoding themselves, and give protobuf the rest.

#include <google/protobuf/descriptor.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onnx_rewrite {

struct WireField {
  int number = 0;
  std::string_view whole;    // This includes its tag and length.
  std::string_view content;  // Empty unless the field is length-delimited.

  /// It is null unless the field holds a message in a message of type `parent`.
  const google::protobuf::Descriptor* message_type(const google::protobuf::Descriptor& parent) const;
};

/// Fails if the bytes are not a protobuf message.
std::vector<WireField> wire_fields(std::string_view message);

/// The tag and length of a length-delimited field.
std::string wire_header(int number, uint64_t length);

}  // namespace onnx_rewrite
