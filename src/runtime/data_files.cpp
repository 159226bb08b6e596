#include "src/runtime/data_files.hpp"

#include <algorithm>

#include "onnx_rewrite/system/staged_file.hpp"
#include "src/common.hpp"
#include "src/runtime/saved_arrays.hpp"

namespace scanify {

namespace fs = std::filesystem;

std::optional<fs::path> data_file_replaced_by(const fs::path& target, const Options& options) {
  std::vector<fs::path> files;
  for (const auto& [name, file] : options.inputs) files.push_back(file);
  for (const SampleSource& source : options.samples) {
    files.push_back(source.path);
    if (!fs::is_directory(source.path)) continue;
    std::ranges::copy(array_files_in(source.path), std::back_inserter(files));
    if (target.extension() != ".pb") continue;
    // A folder is one set, or holds sets.
    files.push_back(source.path / target.filename());
    files.push_back(source.path / fs::absolute(target).parent_path().filename() / target.filename());
  }
  const auto found = std::ranges::find_if(files, [&](const fs::path& file) { return would_replace(target, file); });
  return found != files.end() ? std::optional(*found) : std::nullopt;
}

}  // namespace scanify
