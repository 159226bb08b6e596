#include "src/pipeline/calibration.hpp"

#include <algorithm>

#include "src/flags.hpp"
#include "src/pipeline/record_rows.hpp"
#include "src/verify/model_pair.hpp"

namespace scanify {
namespace {

/// The options that give the same weights 8 bits, in a model that ONNX Runtime runs on the original's inputs. `report`
/// is that of the conversion that was asked for.
Options plain_int8_options(const Model& original, const Report& report, const Options& options) {
  const CompareOptions sizes = for_the_whole_sequence(compare_options(options), report, original);
  const auto any = [&](const auto& holds) { return std::ranges::any_of(report.nodes, holds); };
  // A Loop that walks no tensor is converted only by unrolling it.
  const bool unrolls = !report.stream && any([](const NodeReport& node) {
    return node.op == "Loop" && node.outcome == Outcome::unrolled;
  }) && !any([](const NodeReport& node) { return node.outcome == Outcome::scan || node.outcome == Outcome::loop; });
  return {.to = unrolls ? Form::unroll : Form::scan,
          .keep = options.keep,
          .loops = converts_loops(options),
          .quantize = options.quantize,
          .freeze_initializers = options.freeze_initializers,
          .dims = sizes.dims,
          .shapes = sizes.shapes,
          .verify = verifies(options),
          .simplify = options.simplify || options.to == Form::unroll || options.target || report.stream,
          .set = options.set};
}

}  // namespace

ConvertedModel converted_and_calibrated(const Model& original, const Options& options, ReportBuilder& report) {
  // Also with samples this comes first: it fails early, and tells which inputs the result takes.
  ConvertedModel result = converted(original, options, report);
  const Report& draft = report.draft();
  if (!calibrates(options) || std::ranges::none_of(draft.nodes, &NodeReport::quantized)) return result;

  const Options plain = plain_int8_options(original, draft, options);
  const auto converted_plainly = [&](const SeenRowsByMatrix* rows) {
    ReportBuilder unused;
    return converted(original, plain, unused, rows);
  };
  const Feeder feeder =
      ModelPair(original, std::exchange(result, {}).model, compare_options(options), &draft, 0).feeder;
  const RecordedRows recorded = record_rows(converted_plainly(nullptr).model, feeder, options.progress);

  show_progress(options.progress, "rounding the weights");
  report = {};
  for (const std::string& warning : recorded.warnings) report.warn(warning);
  result = converted(original, options, report, &recorded.rows);
  // The layers of a streamed model cannot be compared, but the user needs to see what int8 does to each.
  if (verifies(options) && draft.stream && draft.operators.contains("MatMulInteger")) {
    ConvertedModel whole = converted_plainly(&recorded.rows);
    result.with_layers = std::move(whole.with_layers).value_or(std::move(whole.model));
  }
  return result;
}

}  // namespace scanify
