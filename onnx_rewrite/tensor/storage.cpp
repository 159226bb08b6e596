#include "onnx_rewrite/tensor/storage.hpp"

#include <algorithm>
#include <fstream>
#include <utility>

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {
namespace {

namespace fs = std::filesystem;

class ComputedStorage final : public Storage {
 public:
  explicit ComputedStorage(std::string bytes) : bytes_(std::move(bytes)) {}
  int64_t size() const override { return std::ssize(bytes_); }
  bool is_computed() const override { return true; }
  std::string_view read(int64_t offset, int64_t count, std::string& /*buffer*/) const override {
    return std::string_view(bytes_).substr(offset, count);
  }

 private:
  std::string bytes_;
};

class MemoryStorage final : public Storage {
 public:
  explicit MemoryStorage(std::shared_ptr<const std::string> bytes) : bytes_(std::move(bytes)) {}
  int64_t size() const override { return std::ssize(*bytes_); }
  std::string_view read(int64_t offset, int64_t count, std::string& buffer) const override {
    return buffer.assign(*bytes_, offset, count);  // A copy, because protobuf aligns nothing.
  }

 private:
  std::shared_ptr<const std::string> bytes_;
};

/// Opens the file for each read, since a model may have more data files than a process has descriptors.
class FileStorage final : public Storage {
 public:
  explicit FileStorage(fs::path path)
      : path_(std::move(path)),
        size_(static_cast<int64_t>(fs::file_size(path_))),
        written_(fs::last_write_time(path_)) {}
  int64_t size() const override { return size_; }
  std::string_view read(int64_t offset, int64_t count, std::string& buffer) const override {
    // Small tensors lie side by side, and opening the file costs more than reading one of them.
    constexpr int64_t kBlockBytes = 1 << 15;
    if (count > kBlockBytes / 4) return read_from_file(offset, count, buffer);
    if (offset < block_offset_ || offset + count > block_offset_ + std::ssize(block_)) {
      const int64_t start = std::max<int64_t>(offset - (kBlockBytes / 4), 0);
      block_ = read_from_file(start, std::max(std::min(kBlockBytes, size_ - start), offset + count - start), buffer);
      block_offset_ = start;
    }
    return buffer.assign(block_, offset - block_offset_, count);
  }

 private:
  std::string_view read_from_file(int64_t offset, int64_t count, std::string& buffer) const {
    buffer.resize(count);
    std::ifstream file(path_, std::ios::binary);
    if (!file.seekg(offset).read(buffer.data(), count) || fs::last_write_time(path_) != written_) {
      fail("{} changed or became unreadable while it was being read; try again", quote(path_.string()));
    }
    return buffer;
  }

  fs::path path_;
  int64_t size_;
  fs::file_time_type written_;
  mutable std::string block_;
  mutable int64_t block_offset_ = 0;
};

}  // namespace

std::shared_ptr<const Storage> computed_storage(std::string bytes) {
  return std::make_shared<ComputedStorage>(std::move(bytes));
}

std::shared_ptr<const Storage> memory_storage(std::shared_ptr<const std::string> bytes) {
  return std::make_shared<MemoryStorage>(std::move(bytes));
}

std::shared_ptr<const Storage> file_storage(const fs::path& path) {
  const std::string name = quote(path.string());
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) fail("cannot read {}: {}", name, error.message());
  if (fs::is_directory(status)) fail("{} is a folder; give the file itself", name);
  if (!fs::is_regular_file(status)) fail("{} is not a regular file; save it to one first", name);
  if (!std::ifstream(path)) fail("cannot read {}: {}", name, std::generic_category().message(errno));
  return std::make_shared<FileStorage>(path);
}

}  // namespace onnx_rewrite
