// The public functions: each loads, calls the pipeline or the comparison, and turns faults into scanify::Error.

#include "src/api.hpp"

#include <cmath>

#include "onnx_rewrite/file/load.hpp"
#include "onnx_rewrite/file/save.hpp"
#include "onnx_rewrite/file/staged_file.hpp"
#include "src/flags.hpp"
#include "src/pipeline/calibration.hpp"
#include "src/progress.hpp"
#include "src/runtime/data_files.hpp"
#include "src/target/target_file.hpp"
#include "src/verify/verify.hpp"

namespace scanify {
namespace {

template <class Work>
auto with_public_errors(Work work) {
  ReportBuilder builder;
  try {
    return work(builder);
  } catch (const InputError& error) {
    throw scanify::Error(error.what(), builder.report());
  } catch (const InternalError& error) {
    throw scanify::Error(fmt::format("this is a fault in onnx-scanify; please report it: {}", error.what()),
                         builder.report());
  } catch (const std::filesystem::filesystem_error& error) {
    throw scanify::Error(fmt::format("cannot use {}: {}", quote(error.path1().string()), error.code().message()),
                         builder.report());
  } catch (const std::bad_alloc&) {
    throw scanify::Error("there is not enough memory for this model", builder.report());
  }
}

Model load(Source source) {
  if (auto* bytes = std::get_if<Bytes>(&source)) return parse_model(std::move(bytes->data));
  return load_model(std::get<std::filesystem::path>(source));
}

void require_comparable(const std::optional<double>& tolerance) {
  if (!can_verify()) fail("this build has no ONNX Runtime, so it cannot verify or compare; use one that has");
  if (tolerance && (!std::isfinite(*tolerance) || *tolerance < 0)) fail("the tolerance must be a number from 0 up");
}

std::optional<Model> unquantized_for_pieces(const Model& original, Options options) {
  if (!options.expose_state || options.quantize == Quantize::none) return std::nullopt;
  options.quantize = Quantize::none;
  ReportBuilder unused;
  return converted(original, options, unused).model;
}

/// The model, converted, and verified if that was asked for.
Model result_of(Source source, const Options& options, ReportBuilder& builder, std::optional<SavedSamples>& samples) {
  if (options.save_samples) samples.emplace(*options.save_samples, options.samples);
  if (verifies(options)) require_comparable(options.tolerance);
  if (!unused_data(options).empty()) fail("{}", unused_data(options));
  if (calibrates(options) && !can_verify()) {
    fail("this build has no ONNX Runtime, so it cannot calibrate; use one that has, or leave out --samples");
  }
  show_progress(options.progress, "reading");
  const Model original = load(std::move(source));
  show_progress(options.progress, "converting");
  auto [result, with_layers, reach, streamed_layers] = converted_and_calibrated(original, options, builder);
  if (!verifies(options)) return std::move(result);
  show_progress(options.progress, "verifying");
  const ConversionDetails details{builder.draft(),
                                  unquantized_for_pieces(original, options),
                                  std::move(with_layers),
                                  samples ? &*samples : nullptr,
                                  reach,
                                  std::move(streamed_layers)};
  const Verification verification = compare_models(original, result, compare_options(options), &details);
  builder.draft().verification = verification;
  if (options.expose_state && verification.pieces_agree == false) {
    builder.warn(
        "a sequence fed in pieces differs from the whole: something that is not carried, such as a convolution's "
        "history, reaches across the cut");
  }
  if (!verification.passed) throw VerificationError(verification.failure, builder.report());
  return std::move(result);
}

}  // namespace

Conversion convert(Source source, const Options& options) {
  return with_public_errors([&](ReportBuilder& builder) {
    std::optional<SavedSamples> samples;
    std::optional<std::string> bytes = serialize_model(result_of(std::move(source), options, builder, samples));
    if (!bytes) fail("the result passes protobuf's 2 GiB, so it cannot be returned in memory; convert to a file");
    Conversion conversion{{*std::move(bytes)}, builder.report()};
    if (samples) {
      samples->stage(conversion.report);
      samples->commit();
    }
    return conversion;
  });
}

Report convert_file(Source source, const std::filesystem::path& target, const Options& options,
                    const std::function<void(const Report&)>& before_commit) {
  return with_public_errors([&](ReportBuilder& builder) {
    check_writable(target);
    if (const auto file = data_file_replaced_by(target, options)) {
      fail("the result would replace {}, which --input or --samples reads; give it another name",
           quote(file->string()));
    }
    Report report;
    std::optional<SavedSamples> samples;
    const auto complete_report = [&](const std::vector<SavedFile>& files) {
      report = builder.report();
      for (const SavedFile& file : files) report.files.push_back({file.path, file.bytes});
      if (samples) samples->stage(report);
      before_commit(report);
    };
    save_model(result_of(std::move(source), options, builder, samples), target,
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

Report inspect(Source source) {
  return with_public_errors([&](ReportBuilder& builder) {
    inspect_nodes(load(std::move(source)), builder);
    return builder.report();
  });
}

Verification compare(Source expected, Source actual, const CompareOptions& options) {
  return with_public_errors([&](ReportBuilder& /*builder*/) {
    require_comparable(options.tolerance);
    const Model first = load(std::move(expected));
    return compare_models(first, load(std::move(actual)), options, nullptr);
  });
}

std::map<std::string, std::string> targets() { return built_in_targets(); }

std::string_view version() { return SCANIFY_VERSION; }

}  // namespace scanify
