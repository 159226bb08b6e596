#include "onnx_rewrite/error.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cstdint>
#include <numeric>
#include <sstream>
#include <utility>

namespace onnx_rewrite {
namespace {

/// The bytes in the first character, or 0 if it is a control, a change of writing direction or not UTF-8.
size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (std::countl_one(static_cast<uint8_t>(byte)) != 1) return 0;
    code = (code << 6U) | (static_cast<uint8_t>(byte) & 0x3fU);
  }
  const auto within = [&](uint32_t low, uint32_t high) { return low <= code && code <= high; };
  if (within(0xd800, 0xdfff) || within(0x2028, 0x202e) || within(0x2066, 0x2069)) return 0;
  if (length == 2) return within(0xa0, 0x7ff) ? length : 0;
  if (length == 3) return within(0x800, 0xffff) ? length : 0;
  return within(0x10000, 0x10ffff) ? length : 0;
}

/// How many letters must be added, dropped or changed to make one text of the other. Their case does not count.
size_t edits_between(std::string_view a, std::string_view b) {
  const std::string first = lowercase(std::string(a));
  const std::string second = lowercase(std::string(b));
  std::vector<size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : first) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t changed = diagonal + (letter == second[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({changed, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string lowercase(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = harmless_length(text);
    const auto byte = static_cast<uint8_t>(text[0]);
    result += length > 0 ? std::string(text.substr(0, length)) : fmt::format("\\x{:02x}", byte);
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

std::string quote(std::string_view name) { return fmt::format("'{}'", printable(name)); }

std::string quote_some(const std::vector<std::string>& names) {
  constexpr size_t kShown = 8;
  std::vector<std::string> shown;
  for (size_t at = 0; at < std::min(names.size(), kShown); ++at) shown.push_back(quote(names[at]));
  return names.size() > kShown ? fmt::format("{} and {} more", fmt::join(shown, ", "), names.size() - kShown)
                               : fmt::to_string(fmt::join(shown, ", "));
}

std::string offer_nearest(std::string_view typed, const std::vector<std::string>& names) {
  size_t least = (typed.size() / 3) + 2;  // From this many edits on, it is another name.
  std::string offer;
  for (const std::string& name : names) {
    if (std::max(name.size(), typed.size()) - std::min(name.size(), typed.size()) >= least) continue;
    if (const size_t edits = edits_between(typed, name); edits < least) {
      least = edits;
      offer = fmt::format(" (did you mean {}?)", quote(name));
    }
  }
  return offer;
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string one_line(std::string_view message) {
  std::istringstream words{std::string(message)};
  std::string line;
  for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  return printable(line);
}

}  // namespace onnx_rewrite
