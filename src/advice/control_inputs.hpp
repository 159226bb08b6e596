// The inputs of one element that decide which nodes run, and that --set can make constants.

#pragma once

#include "onnx_rewrite/editor.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

/// The inputs that the condition of an If is computed from, in their order.
std::vector<BranchInputReport> branch_inputs(Editor& editor);

/// The value to offer for such an input: the first that the model compares it with, or else "?".
std::string value_to_offer(const BranchInputReport& input);

/// Gives a text such as "--set sr=16000". It is empty if no input picks a branch.
std::string flags_to_pick_branches(Editor& editor);
/// The same for a model that is not being converted. The inputs that are keys of `settled` are left out.
std::string flags_to_pick_branches(Model model, const std::map<std::string, std::string>& settled);

/// Ends a refusal of an If with the flags that may decide its branch. It is empty if there are none.
std::string advice_to_remove_an_if(Editor& editor, std::string_view time_name = "");

/// Gives the flags for the inputs that give a Loop its number of steps.
std::string flags_to_fix_loop_counts(Editor& editor);

}  // namespace scanify
