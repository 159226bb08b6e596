// The flags that a message offers, with the model's own names. A size that only the user knows is written "?".

#pragma once

#include "onnx_rewrite/analysis/scope.hpp"
#include "src/common.hpp"

namespace scanify {

/// Quotes the word if a shell would not take it as it is. The result is safe to print.
std::string for_a_shell(std::string_view word);

/// Gives a text such as "--state h=h_next".
std::string flag_text(std::string_view flag, std::string_view value);

/// Gives a text such as "--shape state=2,?,128".
std::string shape_flag(const std::string& input, const Fact& fact);

/// The flags that fix every dynamic dimension of the inputs. It is empty if there is none.
std::string flags_to_fix_all(const Repeated<ValueInfoProto>& inputs);
/// The same for a model that is being converted. A stream leaves out the name of its time axis.
std::string flags_to_fix_all(Editor& editor, std::string_view left_out = "");

/// The flag for the one dimension that the size depends on or, failing that, the flags for all.
std::string flags_to_fix(const Size& size, Scope& scope);

}  // namespace scanify
