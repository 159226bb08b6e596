#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "onnx_rewrite/system/temporary.hpp"

namespace onnx_rewrite {

/// Where the path's symbolic links end, or where they reach one of this process's open files.
std::filesystem::path end_of_links(std::filesystem::path path);

/// The open file that the path leads to, such as 1 for /dev/stdout.
std::optional<int> descriptor_of(const std::filesystem::path& path);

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
  ~StagedFile() = default;

  void write(std::string_view bytes);
  /// Waits until the bytes are on the disk. Nothing more can be written then.
  void close();
  /// Replaces a symbolic link rather than what it points to, which others may share.
  void commit_as(const std::filesystem::path& path);
  void commit() { commit_as(target_); }

 private:
  void require(bool succeeded) const;

  std::filesystem::path target_;
  TemporaryPath temporary_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
};

}  // namespace onnx_rewrite
