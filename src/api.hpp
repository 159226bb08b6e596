#pragma once

#include <functional>

#include "scanify/scanify.hpp"

namespace scanify {

/// The public `convert_file`, for a caller that has something to store along with the result. `before_commit` gets the
/// final report just before the files take their names. If it fails, they do not.
Report convert_file(Source source, const std::filesystem::path& target, const Options& options,
                    const std::function<void(const Report&)>& before_commit);

}  // namespace scanify
