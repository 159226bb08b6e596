#pragma once

#include <stdexcept>

#include "scanify/options.hpp"

namespace scanify {

enum class Command : uint8_t { convert, inspect, compare, targets, help, version };

struct Arguments {
  Command command = Command::convert;
  std::vector<std::filesystem::path> files;
  Options options;
  std::optional<std::filesystem::path> report;
  bool quiet = false;
  bool lacks_an_output = false;  // Only a model was named, so it is inspected.
};

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `words` are the program's arguments, without its name.
Arguments parse_arguments(const std::vector<std::string>& words);

std::string help_text();

}  // namespace scanify
