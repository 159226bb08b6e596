#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {

/// Protobuf reads no larger message.
inline constexpr int64_t kMaxProtoBytes = (int64_t{1} << 31) - 1024;

struct SavedFile {
  std::filesystem::path path;
  int64_t bytes = 0;
};

struct SaveOptions {
  int64_t max_model_bytes = kMaxProtoBytes;  // Above it, all large tensors become external.
  std::function<void(double fraction)> progress;
  /// Is called with the files once they are on the disk, and before they take their names. If it throws, none does.
  std::function<void(const std::vector<SavedFile>&)> before_commit;
};

/// Writes the model and then lists it, followed by its data file if it has one. An earlier model at
/// `path` stays whole until the last rename, whatever goes wrong.
std::vector<SavedFile> save_model(Model model, const std::filesystem::path& path, const SaveOptions& options = {});

/// Makes `save_model` write no data file. Returns false, and changes nothing, if the model is too large for that.
bool keep_data_inside(Model& model);

/// The model with all its data inside, or nothing if that is too large for protobuf.
std::optional<std::string> serialize_model(const Model& model);

}  // namespace onnx_rewrite
