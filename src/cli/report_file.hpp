#pragma once

#include "scanify/report.hpp"
#include "src/cli/arguments.hpp"
#include "src/cli/run.hpp"

namespace scanify {

/// Where --report writes. Links are followed. A file is replaced whole, and a pipe or a device is written to.
class ReportFile {
 public:
  /// Fails at once if the path cannot be written, or is one of the run's other files.
  ReportFile(const std::filesystem::path& path, const Arguments& arguments, const Console& console);

  bool is_standard_output() const { return console_stream_ == &console_.out; }
  /// A later report replaces an earlier one, except in a stream, which takes only the first.
  void write(const Report& report);

 private:
  void require_other_than(const std::filesystem::path& file) const;
  void require_other_than_data_of(const std::filesystem::path& model) const;

  std::filesystem::path path_;
  const Console& console_;
  std::ostream* console_stream_ = nullptr;
  bool is_stream_ = false;
  bool is_written_ = false;
};

}  // namespace scanify
