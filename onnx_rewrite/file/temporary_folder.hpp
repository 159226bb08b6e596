#pragma once

#include <cstdlib>
#include <filesystem>

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {

/// A new folder under TMPDIR, which goes with all that is in it.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "onnx-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) {
      fail("cannot create ", quote(path_), "; set TMPDIR to a folder that is writable");
    }
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace onnx_rewrite
