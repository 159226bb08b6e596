#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace scanify {

enum class Form : std::uint8_t { scan, unroll };
enum class Quantize : std::uint8_t { none, int8 };

/// Each field does what the command line's flag of that name does.
struct Options {
  Form to = Form::scan;
  std::vector<std::string> keep;
  std::optional<int> opset;
  bool loops = false;
  /// The nodes whose state to expose. An empty list means all that can be.
  std::optional<std::vector<std::string>> expose_state;
  Quantize quantize = Quantize::none;
  bool freeze_initializers = false;
  std::map<std::string, std::int64_t> dims;
  std::map<std::string, std::vector<std::int64_t>> shapes;
  bool verify = false;
  std::map<std::string, std::filesystem::path> inputs;
  std::optional<double> tolerance;
  /// Is called with the current stage, and how far along it is, from 0 to 1.
  std::function<void(std::string_view stage, double fraction)> progress;
};

struct CompareOptions {
  std::map<std::string, std::int64_t> dims;
  std::map<std::string, std::vector<std::int64_t>> shapes;
  std::map<std::string, std::filesystem::path> inputs;
  std::optional<double> tolerance;
};

}  // namespace scanify
