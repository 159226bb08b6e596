#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace scanify {

struct Console {
  std::ostream& out;
  std::ostream& err;
  bool shows_progress = false;
};

/// The whole program, given its arguments without its name. Returns the exit status.
int run_command_line(const std::vector<std::string>& words, const Console& console);

/// Runs the command line on the process's own streams. The executable and the Python module both enter here.
__attribute__((visibility("default"))) int run_program(const std::vector<std::string>& words);

}  // namespace scanify
