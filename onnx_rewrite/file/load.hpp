#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {

/// Reads all but the large tensors' data, and checks every tensor's size and data file. The files must stay until the
/// model is saved.
Model load_model(const std::filesystem::path& path);

/// Reads a serialized model, which cannot have external data.
Model parse_model(std::string bytes);

/// The data files that a model refers to, also if some cannot be read. Fails on a file that is no model.
std::set<std::filesystem::path> data_files_named_by(const std::filesystem::path& path);

}  // namespace onnx_rewrite
