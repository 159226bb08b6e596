#include "onnx_rewrite/file/external_data.hpp"

#include <algorithm>
#include <charconv>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {
namespace {

namespace fs = std::filesystem;

int64_t byte_count(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  int64_t value = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  if (value < 0 || end != text.data() + text.size()) fail("its {} {} is no byte count", entry.key(), quote(text));
  return value;
}

}  // namespace

fs::path relative_path_of(std::string location, const fs::path& model_path) {
  std::error_code absent;
  if (location.find('\\') != std::string::npos && !fs::exists(model_path.parent_path() / location, absent)) {
    std::ranges::replace(location, '\\', '/');
  }
  return fs::path(location).lexically_normal();
}

std::shared_ptr<const Storage> ExternalData::open(const std::string& location) {
  if (!model_path_) fail("a model in memory has no folder to find {} in; give the model's path", quote(location));
  // Judged by its text alone, because download caches link every file to somewhere else.
  const fs::path relative = relative_path_of(location, *model_path_);
  if (relative.empty() || location.find('\0') != std::string::npos) fail("it names no file");
  const bool has_drive = relative.string().find(":/") == 1;
  if (relative.is_absolute() || has_drive || *relative.begin() == "..") {
    fail("{} is outside the model's folder; save the model with its data beside it", quote(location));
  }
  const fs::path path = model_path_->parent_path() / relative;
  std::shared_ptr<const Storage>& file = files_[path];
  if (!file) {
    if (!fs::exists(path)) fail("{} is missing; copy or download it along with the model", quote(path.string()));
    file = file_storage(path);
    std::string buffer;
    if (is_lfs_pointer(file->read(0, std::min<int64_t>(file->size(), 64), buffer))) {
      fail("{} is a Git LFS pointer; fetch it with 'git lfs pull'", quote(path.string()));
    }
  }
  return file;
}

Tensor ExternalData::find(const TensorProto& tensor) {
  std::optional<int64_t> length = expected_bytes(tensor);
  try {
    std::string location;
    int64_t offset = 0;
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") location = entry.value();
      if (entry.key() == "offset") offset = byte_count(entry);
      if (entry.key() == "length" && byte_count(entry) > 0) length = byte_count(entry);
    }
    const std::shared_ptr<const Storage> file = open(location);
    const int64_t available = file->size() - offset;
    if (available < length.value_or(0)) {
      fail("{} is cut short at {} bytes; copy or download it again", quote(location), file->size());
    }
    return {Type::uint8, {length.value_or(available)}, file, offset};
  } catch (const InputError& error) {
    fail("cannot read the external data of tensor {}: {}", quote(tensor.name()), error.what());
  }
}

std::vector<fs::path> ExternalData::files() const {
  std::vector<fs::path> paths;
  paths.reserve(files_.size());
  for (const auto& entry : files_) paths.push_back(entry.first);
  return paths;
}

}  // namespace onnx_rewrite
