#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace scanify {

enum class Form : std::uint8_t { scan, unroll, loop, native };
enum class Quantize : std::uint8_t { none, int8, w8a8, w8a16 };

/// Each size is a number, or the name of a dynamic dimension.
using ShapeOption = std::vector<std::variant<std::int64_t, std::string>>;

/// Real inputs for many runs.
struct SampleSource {
  /// A .npy, .npz or .pb file, a folder of .npy or .npz files, or one of ONNX's test_data_set_N. With no `input`, the
  /// names of the arrays tell which inputs they are for, or the model has only one.
  std::filesystem::path path;
  std::string input;
};

/// Each field does what the command line's flag of that name does.
struct Options {
  /// Without it, the form is `scan` or what the target needs.
  std::optional<Form> to;
  std::vector<std::string> keep;
  std::optional<int> opset;
  bool loops = false;
  /// The nodes whose state to expose. An empty list means all that can be.
  std::optional<std::vector<std::string>> expose_state;
  Quantize quantize = Quantize::none;
  bool freeze_initializers = false;
  std::map<std::string, std::int64_t> dims;
  std::map<std::string, ShapeOption> shapes;
  bool verify = false;
  std::map<std::string, std::filesystem::path> inputs;
  std::optional<double> tolerance;
  /// Is called with the current stage, and how far along it is, from 0 to 1.
  std::function<void(std::string_view stage, double fraction)> progress;
  bool simplify = false;
  /// The values as text, such as "16000" or "0.5,2".
  std::map<std::string, std::string> set;
  /// The name of a built-in target, or the path of a file.
  std::optional<std::string> target;
  std::optional<std::filesystem::path> save_samples;
  /// The time axes, each as "DIM" or "INPUT=AXIS".
  std::vector<std::string> stream;
  std::vector<SampleSource> samples;
  bool allow_unsupported = false;
  bool roll = false;
  std::vector<std::string> outputs;
  bool float32 = false;  ///< This is --float.
  /// This is --state. For each input that is a state of the model's own, it has the output that is fed back to it.
  std::map<std::string, std::string> states;
  bool sequence = false;
  std::optional<double> min_snr;  ///< In decibels.
  bool stateless = false;
};

struct InspectOptions {
  std::optional<std::string> target;  ///< The commands are then for this runtime.
  std::function<void(std::string_view stage, double fraction)> progress;
};

struct CompareOptions {
  std::map<std::string, std::int64_t> dims;
  std::map<std::string, ShapeOption> shapes;
  std::map<std::string, std::filesystem::path> inputs;
  std::optional<double> tolerance;
  std::map<std::string, std::string> set;
  std::vector<SampleSource> samples;
  std::function<void(std::string_view stage, double fraction)> progress;
};

}  // namespace scanify
