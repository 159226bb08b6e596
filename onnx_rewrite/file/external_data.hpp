#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "onnx_rewrite/proto.hpp"
#include "onnx_rewrite/tensor/tensor.hpp"

namespace onnx_rewrite {

inline bool is_lfs_pointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }

/// A location as a path from the model's folder. Backslashes are Windows' separators, unless a file has that very name.
std::filesystem::path relative_path_of(std::string location, const std::filesystem::path& model_path);

/// Finds the data files of one model.
class ExternalData {
 public:
  /// A model with no path can have none.
  explicit ExternalData(std::optional<std::filesystem::path> model_path) : model_path_(std::move(model_path)) {}

  /// The tensor's bytes, not yet read.
  Tensor find(const TensorProto& tensor);
  std::vector<std::filesystem::path> files() const;

 private:
  std::shared_ptr<const Storage> open(const std::string& location);

  std::optional<std::filesystem::path> model_path_;
  std::map<std::filesystem::path, std::shared_ptr<const Storage>> files_;
};

}  // namespace onnx_rewrite
