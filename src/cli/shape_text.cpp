#include "src/cli/shape_text.hpp"

#include <algorithm>
#include <cctype>

#include "src/cli/name_lists.hpp"

namespace scanify {
namespace {

std::string trimmed(const std::string& text, const char* padding) {
  const size_t first = text.find_first_not_of(padding);
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(padding) - first + 1);
}

/// A longer name may hold an x of its own, as max_length does.
bool is_joined_by_x(const std::string& text) {
  return text.find(',') == std::string::npos &&
         std::ranges::all_of(text,
                             [](unsigned char letter) {
                               return letter == 'x' || letter == ' ' || std::isdigit(letter) != 0 ||
                                      std::isupper(letter) != 0;
                             }) &&
         !text.starts_with('x') && !text.ends_with('x');
}

}  // namespace

std::vector<std::string> split_shape(std::string text) {
  text = trimmed(text, " ");
  for (const auto& [open, close] : {std::pair{"torch.Size([", "])"}, {"[", "]"}, {"(", ")"}}) {
    const size_t start = std::string_view(open).size();
    if (!text.starts_with(open) || !text.ends_with(close)) continue;
    text = trimmed(text.substr(start, text.size() - start - std::string_view(close).size()), " ");
  }
  if (is_joined_by_x(text)) std::ranges::replace(text, 'x', ',');
  std::vector<std::string> sizes = split_at_commas(text);
  for (std::string& size : sizes) size = trimmed(size, " '\"");
  return sizes;
}

}  // namespace scanify
