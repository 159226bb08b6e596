// The public functions: each loads, calls the pipeline or the comparison, and turns faults into scanify::Error.

#include "src/api.hpp"

#include <algorithm>

#include "onnx_rewrite/file/load.hpp"
#include "onnx_rewrite/file/save.hpp"
#include "onnx_rewrite/passes/keep_outputs.hpp"
#include "onnx_rewrite/system/staged_file.hpp"
#include "src/advice/flags.hpp"
#include "src/inspect/inspect.hpp"
#include "src/pipeline/pipeline.hpp"
#include "src/progress.hpp"
#include "src/runtime/data_files.hpp"
#include "src/target/target_file.hpp"
#include "src/verify/run/saved_samples.hpp"
#include "src/verify/verify.hpp"

namespace scanify {
namespace {

/// What the user should type, for a fault that onnx_rewrite has only described.
std::string advice_for(Remedy remedy, const ModelProto& model, const Options& options) {
  std::string shapes;
  for (const ValueInfoProto& input : model.graph().input()) {
    const Fact fact = declared_fact(input);
    const bool is_meant =
        remedy == Remedy::no_dims ? shapes.empty() : options.set.contains(input.name()) && !fact.fixed_shape();
    if (is_meant) shapes += " " + shape_flag(input.name(), fact);
  }
  switch (remedy) {
    case Remedy::later_opset: return fmt::format("\n  Give a later --opset, such as {}.", opset_of(model));
    case Remedy::later_opset_or_fixed_shapes:
      return fmt::format("\n  Give a later --opset, such as {}, or fix the sizes: {}", opset_of(model),
                         flags_to_fix_all(model.graph().input()));
    case Remedy::no_dims: return ", so leave out --dim; to change a size, write another number in" + shapes;
    case Remedy::other_dims: return ". To fix the sizes, give " + flags_to_fix_all(model.graph().input());
    case Remedy::other_value: return "; correct the --set";
    case Remedy::given_shape: return "; add" + shapes;
  }
  return "";
}

template <class Work>
auto with_public_errors(Work work) {
  Findings findings;
  const auto error_of = [&](const std::string& message) { return scanify::Error(message, make_report(findings)); };
  try {
    return work(findings);
  } catch (const InputError& error) {
    throw error_of(error.what());
  } catch (const InternalError& error) {
    throw error_of(fmt::format("this is a fault in onnx-scanify; please report it: {}", error.what()));
  } catch (const std::filesystem::filesystem_error& error) {
    throw error_of(fmt::format("cannot use {}: {}", quote(error.path1().string()), error.code().message()));
  } catch (const std::bad_alloc&) {
    throw error_of("there is not enough memory for this model");
  }
}

Model load(Source source) {
  if (auto* bytes = std::get_if<Bytes>(&source)) return parse_model(std::move(bytes->data));
  return load_model(std::get<std::filesystem::path>(source));
}

/// This leaves out external data, and is 0 for a pipe.
int64_t bytes_in(const Source& source) {
  if (const auto* bytes = std::get_if<Bytes>(&source)) return std::ssize(bytes->data);
  std::error_code is_no_file;
  const uintmax_t size = std::filesystem::file_size(std::get<std::filesystem::path>(source), is_no_file);
  return is_no_file ? 0 : static_cast<int64_t>(size);
}

/// Someone who asks for int8 expects a much smaller file.
void hint_if_hardly_smaller(int64_t original_bytes, Report& report) {
  const bool is_quantized = std::ranges::any_of(report.nodes, &NodeReport::quantized);
  if (!is_quantized || report.files.size() != 1 || original_bytes == 0) return;
  const double share = static_cast<double>(report.files[0].bytes) / static_cast<double>(original_bytes);
  if (share < 0.75) return;
  report.hints.push_back(
      fmt::format("the result has {:.0f}% of the original's size, since int8 shrinks only recurrent weights; "
                  "--simplify or --quantize w8a16 may shrink the rest",
                  100 * share));
}

/// Plans and converts, and ends a refusal with what onnx_rewrite cannot say.
std::pair<Model, Plan> run_pipeline(const Model& original, const Options& options, Findings& findings,
                                    SavedSamples* samples) {
  try {
    Plan plan = make_plan(options, original.proto);
    return {convert_model(original, plan, findings, samples), std::move(plan)};
  } catch (const RemediableError& error) {
    fail("{}{}", error.what(), advice_for(error.remedy, original.proto, options));
  }
}

/// Converts the model, and verifies it if that was asked for. `samples` gets the runs that are to be saved.
std::pair<Model, Report> result_of(Source source, const Options& options, Findings& findings,
                                   std::optional<SavedSamples>& samples) {
  if (options.save_samples) samples.emplace(*options.save_samples, options.samples);
  show_progress(options.progress, "reading");
  Model original = load(std::move(source));
  if (!options.outputs.empty()) keep_outputs(original, options.outputs);  // All else sees only what is left.

  show_progress(options.progress, "converting");
  Model result;
  Plan plan;
  try {
    std::tie(result, plan) = run_pipeline(original, options, findings, samples ? &*samples : nullptr);
  } catch (const InputError& error) {
    // These mistakes fail in many places, and none of those sees the model as the user gave it.
    std::string advice;
    if (!options.stream.empty() && !findings.stream) advice = inspection::advice_on_time(original, options);
    if (findings.sequence) advice = inspection::advice_on_branches(original, options);
    fail("{}{}", error.what(), advice);
  }
  Report report = make_report(plan, findings, result.proto);
  if (report.verification && !report.verification->passed) {
    throw VerificationError(report.verification->failure, report);
  }
  return {std::move(result), std::move(report)};
}

}  // namespace

Conversion convert(Source source, const Options& options) {
  return with_public_errors([&](Findings& findings) {
    std::optional<SavedSamples> samples;
    auto [model, report] = result_of(std::move(source), options, findings, samples);
    std::optional<std::string> bytes = serialize_model(model);
    if (!bytes) fail("the result passes protobuf's 2 GiB, so it cannot be returned in memory; convert to a file");
    if (samples) {
      samples->stage(report);
      samples->commit();
    }
    return Conversion{{*std::move(bytes)}, std::move(report)};
  });
}

Report convert_file(Source source, const std::filesystem::path& target, const Options& options,
                    const std::function<void(const Report&)>& before_commit) {
  return with_public_errors([&](Findings& findings) {
    check_writable(target);
    if (const auto file = data_file_replaced_by(target, options)) {
      fail("the result would replace {}, which --input or --samples reads; give it another name",
           quote(file->string()));
    }
    std::optional<SavedSamples> samples;
    const int64_t original_bytes = bytes_in(source);
    std::pair<Model, Report> result = result_of(std::move(source), options, findings, samples);
    Report& report = result.second;
    const auto complete_report = [&](const std::vector<SavedFile>& files) {
      for (const SavedFile& file : files) report.files.push_back({file.path, file.bytes});
      if (options.quantize == Quantize::int8) hint_if_hardly_smaller(original_bytes, report);
      if (samples) samples->stage(report);
      before_commit(report);
    };
    save_model(std::move(result.first), target,
               {.progress =
                    [&](double fraction) {
                      if (options.progress) options.progress("writing", fraction);
                    },
                .before_commit = complete_report});
    if (samples) samples->commit();
    return report;
  });
}

Report convert_file(Source source, const std::filesystem::path& target, const Options& options) {
  return convert_file(std::move(source), target, options, [](const Report& /*report*/) {});
}

Attempt try_conversion(const Model& model, const Options& options) {
  try {
    return with_public_errors([&](Findings& findings) {
      Model result = run_pipeline(model, options, findings, nullptr).first;
      return Attempt{make_report(findings), std::move(result)};
    });
  } catch (const scanify::Error& error) {
    return {error.report(), std::nullopt, error.what()};
  }
}

Report inspect(Source source, const InspectOptions& options) {
  return with_public_errors([&](Findings& /*findings*/) {
    int64_t bytes = bytes_in(source);
    const Model model = load(std::move(source));
    for (const std::filesystem::path& file : model.data_files) bytes += bytes_in(file);
    return inspection::report_on(model, bytes, options);
  });
}

Verification compare(Source expected, Source actual, const CompareOptions& options) {
  return with_public_errors([&](Findings& /*findings*/) {
    require_comparable(options);
    const Model first = load(std::move(expected));
    return compare_models(first, load(std::move(actual)), options, nullptr);
  });
}

std::map<std::string, std::string> targets() { return built_in_targets(); }

std::string_view version() { return SCANIFY_VERSION; }

}  // namespace scanify
