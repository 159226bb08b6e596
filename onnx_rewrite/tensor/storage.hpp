#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace onnx_rewrite {

/// Immutable bytes that tensors are views of.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  virtual int64_t size() const = 0;

  /// The result is aligned for any element type if `offset` is. It may point into `buffer`.
  virtual std::string_view read(int64_t offset, int64_t count, std::string& buffer) const = 0;

  /// True for what the converter computed or decoded, false for the bytes of a model or a file as they came.
  virtual bool is_computed() const { return false; }
};

std::shared_ptr<const Storage> computed_storage(std::string bytes);
std::shared_ptr<const Storage> memory_storage(std::shared_ptr<const std::string> bytes);

/// Reads on demand, and holds at most one small block. Fails if the path is no regular file.
std::shared_ptr<const Storage> file_storage(const std::filesystem::path& path);

}  // namespace onnx_rewrite
