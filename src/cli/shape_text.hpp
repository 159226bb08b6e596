#pragma once

#include <string>
#include <vector>

namespace scanify {

/// The sizes in a shape as people type it or programs print it: 5,2,3 or 5x2x3, with or without brackets, spaces, and
/// quotes around a name.
std::vector<std::string> split_shape(std::string text);

}  // namespace scanify
