#include "src/cli/run.hpp"

#include <iostream>

#include "onnx_rewrite/system/standard_streams.hpp"
#include "onnx_rewrite/system/temporary.hpp"
#include "src/api.hpp"
#include "src/cli/arguments.hpp"
#include "src/cli/progress.hpp"
#include "src/cli/report_file.hpp"
#include "src/common.hpp"
#include "src/flags.hpp"
#include "src/report/inspection_text.hpp"
#include "src/report/text.hpp"
#include "src/target/target_file.hpp"

namespace scanify {
namespace {

enum Status : uint8_t { kDone = 0, kFailed = 1, kWrongUsage = 2, kMismatch = 3 };

struct Result {
  Report report;
  Status status = kDone;
  std::string error;
};

using ReportWriter = std::function<void(const Report&)>;

Result perform(const Arguments& arguments, const Console& console, const ReportWriter& write_report) {
  Options options = arguments.options;
  std::optional<ProgressLine> line;
  if (console.shows_progress && !arguments.quiet) {
    const SignalsHeld held;  // They must reach this thread, and not the line's.
    options.progress = std::bind_front(&ProgressLine::update, &line.emplace(console.err));
  }
  const auto before_commit = [&](const Report& report) {
    line.reset();
    write_report(report);
  };
  try {
    if (arguments.command == Command::inspect) {
      const Report report = inspect(arguments.files[0], {options.target, options.progress});
      if (!arguments.lacks_an_output) return {report};
      // A script that has lost its second file must not go on as if that were written.
      return {report, kWrongUsage};
    }
    if (arguments.command == Command::convert) {
      return {convert_file(arguments.files[0], arguments.files[1], options, before_commit)};
    }
    const Verification verification = compare(arguments.files[0], arguments.files[1], compare_options(options));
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
    if (arguments.command == Command::inspect) {
      print_inspection(report, arguments.files[0], arguments.options.target, console.out);
    }
    if (report.verification) print_verification(*report.verification, console.out);
    print_files(report, console.out);
    // The other commands have done their work, whatever becomes of the summary.
    if (!console.out.flush() && arguments.command == Command::inspect) fail("cannot write to standard output");
  }
  if (result.status != kFailed) {
    for (const std::string& warning : report.warnings) console.err << "warning: " << warning << '\n';
  }
  if (result.status == kWrongUsage) {
    console.err << "note: no output file was named, so the model was only inspected\n";
  } else if (result.status != kDone) {
    console.err << "error: " << result.error << '\n';
  }
}

void print_targets(const std::optional<std::string>& name, std::ostream& out) {
  if (name) {
    out << built_in_target(*name);
  } else {
    for (const auto& [each, text] : targets()) out << fmt::format("{:<13}{}\n", each, summary_of_target(text));
  }
  if (!out.flush()) fail("cannot write to standard output");
}

int run(const Arguments& arguments, const Console& console) {
  if (arguments.command == Command::targets) {
    print_targets(arguments.options.target, console.out);
    return kDone;
  }
  if (arguments.command == Command::help || arguments.command == Command::version) {
    console.out << (arguments.command == Command::help ? help_text() : fmt::format("onnx-scanify {}\n", version()));
    return kDone;
  }
  std::optional<ReportFile> file;
  if (arguments.report) file.emplace(*arguments.report, arguments, console);
  const ReportWriter write_report = [&](const Report& report) {
    if (file) file->write(report);
  };
  const Result result = perform(arguments, console, write_report);
  // A conversion that succeeded wrote its report before its model.
  if (result.report.files.empty()) write_report(result.report);
  print(result, arguments, {file && file->is_standard_output() ? console.err : console.out, console.err});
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
  reserve_standard_streams();
  remove_temporaries_on_signals();
  return run_command_line(words, {std::cout, std::cerr, is_terminal(StandardStream::error)});
}

}  // namespace scanify
