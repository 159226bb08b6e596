#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "scanify/options.hpp"
#include "scanify/report.hpp"

#pragma GCC visibility push(default)
namespace scanify {

/// A serialized ModelProto.
struct Bytes {
  std::string data;
};
using Source = std::variant<std::filesystem::path, Bytes>;

struct Conversion {
  Bytes model;
  Report report;
};

/// The input or the output could not be handled. Nothing was written.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, Report report = {})
      : std::runtime_error(message), report_(std::make_shared<const Report>(std::move(report))) {}
  /// What was found before it failed.
  const Report& report() const { return *report_; }

 private:
  std::shared_ptr<const Report> report_;
};

/// The result differs from the original, or the two could not be compared.
class VerificationError : public Error {
 public:
  using Error::Error;
};

/// Converts in memory, which holds a result of up to 2 GiB.
Conversion convert(Source source, const Options& options = {});
/// Writes the result whole or not at all. `target` may be the source.
Report convert_file(Source source, const std::filesystem::path& target, const Options& options = {});
/// Tells what the model is, and which flags convert it. `nodes` says what `loops` and `roll` would do with each.
Report inspect(Source source, const InspectOptions& options = {});
/// Runs both models in ONNX Runtime. A difference is a result, not an exception.
Verification compare(Source expected, Source actual, const CompareOptions& options = {});

/// The JSON text of each built-in target, by its name.
std::map<std::string, std::string> targets();

std::string to_json(const Report& report);
std::string_view version();
/// False in a build without ONNX Runtime.
bool can_verify();

}  // namespace scanify
#pragma GCC visibility pop
