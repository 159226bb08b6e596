// The options that may serve a model, and the flags that a user types for them.

#pragma once

#include "scanify/options.hpp"
#include "src/inspect/survey.hpp"

namespace scanify::inspection {

// These stand in the place of a size. The first two are written "?".
inline constexpr int64_t kUsersChoice = 0;
inline constexpr int64_t kUsersCount = -1;  // This is the number of calls that --sequence does in one.
inline constexpr int64_t kLeftDynamic = -2;

Options with_branches_picked(Options options, const Survey& survey);

/// Time gets this length, and a batch gets 1. If an input has more dynamic dimensions than those, the user chooses.
Options with_fixed_sizes(Options options, const Survey& survey, int64_t length);

/// Frees both the batch and the length that were traced, or else one of them.
std::vector<Options> ways_to_free_sizes(const Options& options, const Survey& survey);

/// Puts a number in the place of each "?", so that the options can be tried.
Options with_stand_ins(Options options, int64_t size);

/// Writes the fields that the functions above and the jobs use.
std::vector<std::string> flags_of(const Options& options);

}  // namespace scanify::inspection
