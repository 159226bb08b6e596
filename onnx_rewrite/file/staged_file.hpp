#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string_view>

namespace onnx_rewrite {

/// Fails unless `target` could be created or replaced.
void check_writable(const std::filesystem::path& target);

/// Whether writing `target` would replace `file`, or what it links to.
bool would_replace(const std::filesystem::path& target, const std::filesystem::path& file);

/// A temporary file beside `target`. It takes its name whole or, if it is dropped first, leaves no trace.
class StagedFile {
 public:
  explicit StagedFile(std::filesystem::path target);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  void write(std::string_view bytes);
  /// Waits until the bytes are on the disk.
  void sync();
  /// Replaces a symbolic link rather than what it points to, which others may share.
  void commit_as(const std::filesystem::path& path);
  void commit() { commit_as(target_); }

 private:
  void require(bool succeeded) const;

  std::filesystem::path target_;
  std::filesystem::path temporary_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
};

}  // namespace onnx_rewrite
