#include "src/advice/flags.hpp"

#include <algorithm>
#include <cctype>
#include <set>

namespace scanify {
namespace {

/// --shape describes an input as it was given, which may lack an axis that it has now. It is empty for a new input.
std::string shape_flag_as_given(const std::string& input, const Repeated<ValueInfoProto>& given) {
  const auto found = std::ranges::find(given, input, &ValueInfoProto::name);
  return found != given.end() ? shape_flag(input, declared_fact(*found)) : "";
}

std::string flag_to_fix(const ValueInfoProto& input, int axis, const Repeated<ValueInfoProto>& given) {
  const std::string& name = input.type().tensor_type().shape().dim(axis).dim_param();
  return names_a_size(name) ? flag_text("dim", name + "=?") : shape_flag_as_given(input.name(), given);
}

std::string flags_for(const Repeated<ValueInfoProto>& inputs, const Repeated<ValueInfoProto>& given,
                      std::string_view left_out) {
  std::set<std::string> flags;
  for (const ValueInfoProto& input : inputs) {
    const Fact fact = declared_fact(input);
    if (!input.type().tensor_type().has_shape()) flags.insert(shape_flag_as_given(input.name(), given));
    for (int axis = 0; axis < fact.rank(); ++axis) {
      const std::string& name = input.type().tensor_type().shape().dim(axis).dim_param();
      if (!is_known(fact.dim(axis)) && (name.empty() || name != left_out)) {
        flags.insert(flag_to_fix(input, axis, given));
      }
    }
  }
  flags.erase("");
  return fmt::to_string(fmt::join(flags, " "));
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

std::string flags_to_fix_all(const Repeated<ValueInfoProto>& inputs) { return flags_for(inputs, inputs, ""); }

std::string flags_to_fix_all(Editor& editor, std::string_view left_out) {
  return flags_for(editor.graph().input(), editor.first_inputs(), left_out);
}

std::string flags_to_fix(const Size& size, Scope& scope) {
  const GraphProto& main = scope.editor().graph();
  for (const ValueInfoProto& input : main.input()) {
    for (int axis = 0; axis < input.type().tensor_type().shape().dim_size(); ++axis) {
      if (size.symbols() == Sizes{scope.fact(input.name()).dim(axis)}) {
        return flag_to_fix(input, axis, scope.editor().first_inputs());
      }
    }
  }
  return flags_to_fix_all(scope.editor());
}

}  // namespace scanify
