#include "onnx_rewrite/system/staged_file.hpp"

#include <unistd.h>

#include <random>

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

/// The directory entry that a rename to `file` would replace.
fs::path entry_of(const fs::path& file) { return fs::weakly_canonical(folder_of(file)) / file.filename(); }

bool names_a_descriptor(const fs::path& path) {
  std::error_code absent;
  return fs::equivalent(folder_of(path), "/dev/fd", absent);
}

}  // namespace

fs::path end_of_links(fs::path path) {
  constexpr int kMostLinks = 40;  // Linux follows as many. Past it, using the path fails.
  for (int links = 0; links < kMostLinks && fs::is_symlink(path) && !names_a_descriptor(path); ++links) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

std::optional<int> descriptor_of(const fs::path& path) {
  const fs::path end = end_of_links(path);
  return names_a_descriptor(end) && fs::is_symlink(end) ? std::optional(std::stoi(end.filename())) : std::nullopt;
}

void check_writable(const fs::path& target) {
  const std::string name = quote(target.string());
  if (target.empty() || (fs::exists(target) && !fs::is_regular_file(target)) || descriptor_of(target)) {
    fail("cannot write {}: it is a folder or a device; give the name of a file", name);
  }
  if (!fs::is_directory(folder_of(target))) fail("cannot write {}: its folder does not exist; create it first", name);
}

bool would_replace(const fs::path& target, const fs::path& file) {
  std::error_code no_file;  // As for a pipe.
  return entry_of(target) == entry_of(file) || entry_of(target) == fs::weakly_canonical(file, no_file);
}

StagedFile::StagedFile(fs::path target)
    : target_(std::move(target)),
      temporary_(folder_of(target_) / fmt::format(".onnx-{:x}.tmp", std::random_device()())),
      file_(nullptr, std::fclose) {
  check_writable(target_);
  file_.reset(std::fopen(temporary_.path().c_str(), "wbxe"));
  require(file_ != nullptr);
  std::error_code ignored;  // Not every file system has permissions.
  if (fs::exists(target_)) fs::permissions(temporary_.path(), fs::status(target_).permissions(), ignored);
}

void StagedFile::require(bool succeeded) const {
  if (succeeded) return;
  const std::string reason = std::generic_category().message(errno);
  fail("cannot write {}: {}", quote(target_.string()), reason);
}

void StagedFile::write(std::string_view bytes) {
  require(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

void StagedFile::close() {
  require(file_ == nullptr || (std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0));
  file_.reset();
}

void StagedFile::commit_as(const fs::path& path) {
  close();
  require(std::rename(temporary_.path().c_str(), path.c_str()) == 0);
}

}  // namespace onnx_rewrite
