#include "src/cli/run.hpp"

#include <unistd.h>

#include <csignal>
#include <iostream>

#include "onnx_rewrite/file/staged_file.hpp"
#include "scanify/scanify.hpp"
#include "src/cli/arguments.hpp"
#include "src/cli/progress.hpp"
#include "src/common.hpp"
#include "src/report/text.hpp"

namespace scanify {
namespace {

enum Status : uint8_t { kDone = 0, kFailed = 1, kWrongUsage = 2, kMismatch = 3 };

struct Result {
  Report report;
  Status status = kDone;
  std::string error;
};

Report convert_with_progress(const Arguments& arguments, const Console& console) {
  Options options = arguments.options;
  std::optional<ProgressLine> line;
  if (console.shows_progress && !arguments.quiet) {
    options.progress = std::bind_front(&ProgressLine::update, &line.emplace(console.err));
  }
  return convert_file(arguments.files[0], arguments.files[1], options);
}

Result perform(const Arguments& arguments, const Console& console) {
  try {
    if (arguments.command == Command::convert) return {convert_with_progress(arguments, console)};
    if (arguments.command == Command::inspect) return {inspect(arguments.files[0])};
    const Options& options = arguments.options;
    const Verification verification = compare(arguments.files[0], arguments.files[1],
                                              {options.dims, options.shapes, options.inputs, options.tolerance});
    return {{.verification = verification}, verification.passed ? kDone : kMismatch, verification.failure};
  } catch (const VerificationError& error) {
    return {error.report(), kMismatch, error.what()};
  } catch (const scanify::Error& error) {
    return {error.report(), kFailed, error.what()};
  }
}

void print(const Result& result, const Arguments& arguments, const Console& console) {
  const Report& report = result.report;
  if (!arguments.quiet && result.status != kFailed) {
    if (arguments.command == Command::convert) print_summary(report, console.out);
    if (arguments.command == Command::inspect) print_inspection(report, console.out);
    if (report.verification) print_verification(*report.verification, console.out);
    print_files(report, console.out);
    console.out.flush();
  }
  if (result.status != kFailed) {
    for (const std::string& warning : report.warnings) console.err << "warning: " << warning << '\n';
  }
  if (result.status != kDone) console.err << "error: " << result.error << '\n';
}

void check_report_path(const std::filesystem::path& report, const Arguments& arguments) {
  check_writable(report);
  std::vector<std::filesystem::path> files = arguments.files;
  for (const auto& [name, file] : arguments.options.inputs) files.push_back(file);
  for (const std::filesystem::path& file : files) {
    if (would_replace(report, file)) throw UsageError(cat("the report would replace ", quote(file.string())));
  }
}

int run(const Arguments& arguments, const Console& console) {
  if (arguments.command == Command::help || arguments.command == Command::version) {
    console.out << (arguments.command == Command::help ? cat(help_text()) : cat("onnx-scanify ", version(), '\n'));
    return kDone;
  }
  std::optional<StagedFile> report;  // Opened first, so that a path that is no good stops the run before it writes.
  if (arguments.report) {
    check_report_path(*arguments.report, arguments);
    report.emplace(*arguments.report);
  }
  const Result result = perform(arguments, console);
  if (report) {
    report->write(to_json(result.report));
    report->commit();
  }
  print(result, arguments, console);
  return result.status;
}

}  // namespace

int run_command_line(const std::vector<std::string>& words, const Console& console) {
  try {
    return run(parse_arguments(words), console);
  } catch (const UsageError& error) {
    console.err << "error: " << error.what() << "; see onnx-scanify --help\n";
    return kWrongUsage;
  } catch (const std::exception& error) {
    console.err << "error: " << one_line(error.what()) << '\n';
    return kFailed;
  }
}

int run_program(const std::vector<std::string>& words) {
  // A file size limit then fails the write, which cleans up after itself.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  return run_command_line(words, {std::cout, std::cerr, isatty(STDERR_FILENO) != 0});
}

}  // namespace scanify
