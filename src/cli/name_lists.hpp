#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace scanify {

/// Splits a flag's value at its commas, but for those that are part of a name in the model.
std::vector<std::string> split_names(const std::string& text, const std::filesystem::path& model);

std::vector<std::string> split_at_commas(const std::string& text);

}  // namespace scanify
