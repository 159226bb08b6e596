#pragma once

// Finds what is misspelled in a user's target. A restriction with a slip would let through what the runtime gets wrong.

#include "src/target/target.hpp"

namespace scanify {

/// Fails on a restriction that names an operator, an operand or a value that there is not.
void require_no_slips(const Target& target);

/// The names among its operators that are none of ONNX. Such a slip only makes the target lack an operator.
std::vector<std::string> unknown_operators(const Target& target);

}  // namespace scanify
