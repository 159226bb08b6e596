#include "src/runtime/sample_sets.hpp"

#include <charconv>

namespace scanify {
namespace {

constexpr std::string_view kSetPrefix = "test_data_set_";

/// The entries that are called `prefix`, a number and `suffix`.
NumberedPaths numbered_entries(const std::filesystem::path& folder, std::string_view prefix, std::string_view suffix) {
  NumberedPaths entries;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(prefix)) continue;
    uint32_t number = 0;
    const auto [end, error] = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
    if (error == std::errc() && end == suffix) entries.emplace(number, entry.path().string());
  }
  return entries;
}

}  // namespace

std::string sample_set_name(int64_t number) { return std::string(kSetPrefix) + std::to_string(number); }

NumberedPaths sample_sets(const std::filesystem::path& folder) { return numbered_entries(folder, kSetPrefix, ""); }

NumberedPaths input_files(const std::filesystem::path& set) { return numbered_entries(set, "input_", ".pb"); }

}  // namespace scanify
