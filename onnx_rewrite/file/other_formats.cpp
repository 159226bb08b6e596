#include "onnx_rewrite/file/other_formats.hpp"

#include <algorithm>
#include <array>

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {
namespace {

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr auto kSignatures = std::to_array<Signature>(
    {{0, "\x1f\x8b", "is compressed with gzip; unpack it first"},
     {0, "BZh", "is compressed with bzip2; unpack it first"},
     {0, "\3757zXZ", "is compressed with xz; unpack it first"},
     {0, "\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it first"},
     {257, "ustar", "is a tar archive; unpack it first"},
     {0, "PK\3\4", "is a zip archive; unpack it or, if PyTorch or Keras saved it, export the model to ONNX"},
     {4, "ORTM", "is in the ORT format, which only ONNX Runtime reads; give the .onnx file that it was made from"},
     {4, "TFL3", "is a TensorFlow Lite model; export the model to ONNX"},
     {0, "\x89HDF", "is an HDF5 file, as Keras saves; export the model to ONNX"},
     {8, "{\"", "is a safetensors file, which holds only weights; export the model to ONNX"}});

/// The start of a text, without the byte-order mark, the zeros of UTF-16 and the spaces.
std::string first_letters(std::string_view bytes) {
  std::string text(bytes.substr(0, 1024));
  std::erase_if(text, [](unsigned char byte) { return byte == 0 || byte >= 0x80 || std::isspace(byte) != 0; });
  return text;
}

}  // namespace

std::optional<std::string> other_format(std::string_view bytes) {
  if (bytes.starts_with('\x08')) return std::nullopt;  // The tag of ir_version: it began as a model.
  for (const auto& [offset, signature, description] : kSignatures) {
    if (bytes.substr(std::min(offset, bytes.size())).starts_with(signature)) return std::string(description);
  }
  const std::string text = first_letters(bytes);
  const bool is_json = text.starts_with('{');
  if (text.find(is_json ? "\"ir" : "ir_version:") == std::string::npos) {
    return is_json ? std::optional<std::string>("is JSON, and no ONNX model; give the model itself") : std::nullopt;
  }
  return fmt::format(
      "is a model written as {}; store it in ONNX's binary form, in Python with onnx.save(onnx.load(FILE), "
      "\"model.onnx\")",
      is_json ? "JSON" : "text");
}

}  // namespace onnx_rewrite
