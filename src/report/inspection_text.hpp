#pragma once

#include <ostream>

#include "scanify/report.hpp"

namespace scanify {

/// Prints what `inspect` has found for this `target`, if any. The commands name the model by `path`.
void print_inspection(const Report& report, const std::filesystem::path& path, const std::optional<std::string>& target,
                      std::ostream& out);

}  // namespace scanify
