#include "src/cli/report_file.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "onnx_rewrite/file/load.hpp"
#include "onnx_rewrite/system/staged_file.hpp"
#include "onnx_rewrite/system/standard_streams.hpp"
#include "scanify/scanify.hpp"
#include "src/common.hpp"
#include "src/runtime/data_files.hpp"

namespace scanify {

namespace fs = std::filesystem;

ReportFile::ReportFile(const fs::path& path, const Arguments& arguments, const Console& console)
    : path_(end_of_links(path)), console_(console) {
  const std::optional<int> descriptor = descriptor_of(path_);
  if (descriptor == static_cast<int>(StandardStream::output)) console_stream_ = &console.out;
  if (descriptor == static_cast<int>(StandardStream::error)) console_stream_ = &console.err;
  is_stream_ = descriptor || fs::is_other(path_);
  if (descriptor && is_open_only_for_reading(*descriptor)) {
    fail("cannot write the report to {}: it is open only for reading", quote(path.string()));
  }
  if (is_stream_) return;

  check_writable(path_);
  if (const auto file = data_file_replaced_by(path_, arguments.options)) require_other_than(*file);
  if (arguments.options.target) require_other_than(*arguments.options.target);
  for (const fs::path& model : arguments.files) {
    require_other_than(model);
    if (fs::exists(path_)) require_other_than_data_of(model);
  }
  const StagedFile trial(path_);
}

void ReportFile::require_other_than(const fs::path& file) const {
  if (would_replace(path_, file)) throw UsageError(fmt::format("the report would replace {}", quote(file.string())));
}

void ReportFile::require_other_than_data_of(const fs::path& model) const {
  try {
    for (const fs::path& data : data_files_named_by(model)) require_other_than(data);
  } catch (const InputError&) {
    // Any file may hold a damaged model's weights, so the report on it replaces only another report.
    if (!fs::is_empty(path_) && !nlohmann::json::accept(std::ifstream(path_))) throw;
  }
}

void ReportFile::write(const Report& report) {
  if (!is_stream_) {
    for (const FileReport& file : report.files) require_other_than(file.path);
    StagedFile file(path_);
    file.write(to_json(report));
    file.commit();
  } else if (!std::exchange(is_written_, true)) {
    std::ofstream opened;
    if (console_stream_ == nullptr) opened.open(path_, std::ios::app);
    std::ostream& stream = console_stream_ != nullptr ? *console_stream_ : opened;
    if (!(stream << to_json(report) << std::flush)) fail("cannot write the report to {}", quote(path_.string()));
  }
}

}  // namespace scanify
