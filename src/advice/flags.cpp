#include "src/advice/flags.hpp"

#include <algorithm>
#include <cctype>
#include <set>

namespace scanify {
namespace {

std::string flag_to_fix(const ValueInfoProto& input, int axis) {
  const std::string& name = input.type().tensor_type().shape().dim(axis).dim_param();
  return names_a_size(name) ? flag_text("dim", name + "=?") : shape_flag(input.name(), declared_fact(input));
}

}  // namespace

std::string for_a_shell(std::string_view word) {
  constexpr std::string_view kHarmless = "_-+=,.:/@%?";
  const auto is_plain = [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || kHarmless.find(letter) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  // Only the form $'...' can spell a control character.
  const bool has_escapes = printable(word) != word;
  std::string inner;
  for (const char letter : word) {
    if (letter == '\'' || (letter == '\\' && has_escapes)) inner += has_escapes ? "\\" : "'\\'";
    inner += letter;
  }
  return fmt::format("{}'{}'", has_escapes ? "$" : "", printable(inner));
}

std::string flag_text(std::string_view flag, std::string_view value) {
  return fmt::format("--{} {}", flag, for_a_shell(value));
}

std::string shape_flag(const std::string& input, const Fact& fact) {
  std::vector<std::string> sizes;
  for (const Size& size : fact.shape.value_or(Sizes())) {
    sizes.push_back(is_known(size) ? std::to_string(size.number()) : "?");
  }
  if (!fact.shape) sizes = {"?", "..."};
  return flag_text("shape", fmt::format("{}={}", input, fmt::join(sizes, ",")));
}

std::string flags_to_fix_all(const GraphProto& main, std::string_view left_out) {
  std::set<std::string> flags;
  for (const ValueInfoProto& input : main.input()) {
    const Fact fact = declared_fact(input);
    if (!input.type().tensor_type().has_shape()) flags.insert(shape_flag(input.name(), fact));
    for (int axis = 0; axis < fact.rank(); ++axis) {
      const bool is_left_out =
          !left_out.empty() && input.type().tensor_type().shape().dim(axis).dim_param() == left_out;
      if (!is_known(fact.dim(axis)) && !is_left_out) flags.insert(flag_to_fix(input, axis));
    }
  }
  return fmt::to_string(fmt::join(flags, " "));
}

std::string flags_to_fix(const Size& size, Scope& scope) {
  const GraphProto& main = scope.editor().graph();
  for (const ValueInfoProto& input : main.input()) {
    for (int axis = 0; axis < input.type().tensor_type().shape().dim_size(); ++axis) {
      if (size.symbols() == Sizes{scope.fact(input.name()).dim(axis)}) return flag_to_fix(input, axis);
    }
  }
  return flags_to_fix_all(main);
}

}  // namespace scanify
