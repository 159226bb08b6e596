#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace onnx_rewrite {

template <class... Parts>
std::string cat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::ostringstream text;
  std::string_view before;
  for (const auto& item : items) {
    text << before << item;
    before = separator;
  }
  return text.str();
}

/// Escapes control characters and broken UTF-8, so that text from a model cannot drive a terminal.
std::string printable(std::string_view text);

/// A name from a model, or a path, as messages show it.
std::string quote(std::string_view name);

/// The first few of a list of names.
std::string quote_some(const std::vector<std::string>& names);

/// Such as "1 node" or "2 nodes".
inline std::string counted(size_t count, std::string_view noun) { return cat(count, ' ', noun, count == 1 ? "" : "s"); }

/// Another library's message, as one printable line.
std::string one_line(std::string_view message);

/// A fault in what the user gave us. The message is ready to be shown.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(cat(parts...));
}

}  // namespace onnx_rewrite
