#pragma once

#include <filesystem>
#include <string>

#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {

/// Reads the skeleton, and checks every tensor's size and data file. The files must stay until the model is saved.
Model load_model(const std::filesystem::path& path);

/// The same for a serialized model, which cannot have external data.
Model parse_model(std::string bytes);

}  // namespace onnx_rewrite
