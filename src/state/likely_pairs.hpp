// Which inputs and outputs may be a model's own states. This is only for messages: a conversion never guesses.

#pragma once

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify {

/// Each is an input, and the output that would be fed back to it.
using LikelyPairs = std::vector<std::pair<std::string, std::string>>;

/// The pairs are in the order of the inputs, and no name is in two of them, so they can be pasted as they are.
/// `no_states` are inputs and outputs that are known to be none.
LikelyPairs likely_state_pairs(Editor& editor, const NameSet& no_states = {});

/// Gives a text such as "--state h=h_next --state c=c_next".
std::string flags_for_states(const LikelyPairs& pairs);

}  // namespace scanify
