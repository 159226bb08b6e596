// Targets as JSON: the built-in ones in targets/, and the user's own.
#pragma once

#include "src/target/target.hpp"

namespace scanify {

/// The text of each, by its name.
const std::map<std::string, std::string>& built_in_targets();
/// Fails with the names that there are.
const std::string& built_in_target(const std::string& name);

/// Which runtime and version a target's text describes, and whether that was run or read.
std::string summary_of_target(const std::string& text);

/// A built-in one or, failing that, a file. Fails, naming the file and the key, on one that is not as docs/targets.md
/// says.
Target load_target(const std::string& name);

/// The built-in target that decides which layers may be native, and how fast they are, where the user names none.
const Target& default_runtime();

}  // namespace scanify
