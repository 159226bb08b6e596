#pragma once

#include <set>

#include "src/verify/trials.hpp"

namespace scanify {

/// Whether any of the trials runs one of the model's recurrences with these labels, at any depth of branches and Loops.
bool runs_any_of(const std::set<std::string>& labels, Model model, Trials& trials);

}  // namespace scanify
