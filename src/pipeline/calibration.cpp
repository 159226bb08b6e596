#include "src/pipeline/calibration.hpp"

#include <algorithm>

#include "src/flags.hpp"
#include "src/pipeline/record_rows.hpp"
#include "src/verify/model_pair.hpp"
#include "src/verify/taps.hpp"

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
          .simplify = options.simplify || options.to == Form::unroll || options.target || report.stream,
          .set = options.set};
}

/// Nothing if the output of some layer cannot be given piece by piece.
std::optional<StreamedLayers> streamed_layers(const Model& original, const Options& options,
                                              const SeenRowsByMatrix& rows) {
  try {
    ReportBuilder report;
    Model model = converted(with_layer_outputs(original), options, report, &rows).model;
    return StreamedLayers{std::move(model), report.report()};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

ConvertedModel converted_and_calibrated(const Model& original, const Options& options, ReportBuilder& report) {
  // Also with samples this comes first: it fails early, and tells which inputs the result takes.
  ConvertedModel result = converted(original, options, report);
  const Report& draft = report.draft();
  if (!calibrates(options) || std::ranges::none_of(draft.nodes, &NodeReport::quantized)) return result;

  ReportBuilder unused;
  Model plain = converted(original, plain_int8_options(original, draft, options), unused).model;
  const Feeder feeder =
      ModelPair(original, std::exchange(result, {}).model, compare_options(options), &draft, 0).feeder;
  const RecordedRows recorded = record_rows(std::move(plain), feeder, options.progress);

  show_progress(options.progress, "rounding the weights");
  report = {};
  for (const std::string& warning : recorded.warnings) report.warn(warning);
  result = converted(original, options, report, &recorded.rows);
  if (verifies(options) && draft.stream) result.streamed_layers = streamed_layers(original, options, recorded.rows);
  return result;
}

}  // namespace scanify
