#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace onnx_rewrite {

/// A fault in what the user gave us: a model, a file or an option. The message is ready to be shown.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What the caller could do about a fault.
enum class Remedy : uint8_t { later_opset, later_opset_or_fixed_shapes, no_dims, other_dims, other_value, given_shape };

/// A fault whose message says only what is wrong. A program catches it, and adds what its user should type.
class RemediableError : public InputError {
 public:
  RemediableError(Remedy remedy, const std::string& message) : InputError(message), remedy(remedy) {}
  Remedy remedy;
};

/// A fault in this program. Code that recovers from bad input does not catch it.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw InputError(fmt::format(message, std::forward<Arguments>(arguments)...));
}

template <class T>
T required(std::optional<T> value) {
  if (!value) fail("an operand is missing");
  return *std::move(value);
}

std::string lowercase(std::string text);

// Text from a model, made fit for a message.

/// Escapes control characters and broken UTF-8, so that text from a model cannot drive a terminal.
std::string printable(std::string_view text);
/// A name from a model, or a path, as messages show it.
std::string quote(std::string_view name);
/// The first few of a list of names.
std::string quote_some(const std::vector<std::string>& names);
/// Gives a text such as " (did you mean 'opencv'?)". It is empty unless one of the names is close to what was typed.
std::string offer_nearest(std::string_view typed, const std::vector<std::string>& names);
/// Gives a text such as "1 node" or "2 nodes".
std::string counted(size_t count, std::string_view noun);
/// Another library's message, as one printable line.
std::string one_line(std::string_view message);

}  // namespace onnx_rewrite
