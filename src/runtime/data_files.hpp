// The files of --input and --samples, which no result may replace.
#pragma once

#include <filesystem>
#include <optional>

#include "scanify/scanify.hpp"

namespace scanify {

/// The one that writing `target` would replace, if any.
std::optional<std::filesystem::path> data_file_replaced_by(const std::filesystem::path& target, const Options& options);

}  // namespace scanify
