#pragma once

#include "scanify/options.hpp"

namespace scanify {

using Progress = decltype(Options::progress);

inline void show_progress(const Progress& progress, std::string_view stage, int64_t done = 0, int64_t all = 1) {
  if (progress) progress(stage, static_cast<double>(done) / static_cast<double>(all));
}

}  // namespace scanify
