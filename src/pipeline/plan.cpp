#include "src/pipeline/plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "onnx_rewrite/analysis/schema.hpp"
#include "scanify/scanify.hpp"
#include "src/advice/flags.hpp"
#include "src/fixed/choose_format.hpp"
#include "src/flags.hpp"
#include "src/import/layer/layer.hpp"
#include "src/report/json.hpp"
#include "src/scan/int8/row_scales.hpp"
#include "src/stream/time_axes.hpp"
#include "src/target/target_file.hpp"

namespace scanify {
namespace {

constexpr double kDefaultMinSnrDb = 20;

/// The bits of an activation in fixed integers, or 0.
int fixed_bits(const Options& options) {
  if (options.quantize == Quantize::w8a16) return 16;
  return options.quantize == Quantize::w8a8 ? 8 : 0;
}

bool calibrates(const Options& options) { return options.quantize != Quantize::none && !options.samples.empty(); }
bool verifies(const Options& options) {
  return options.verify || options.save_samples || options.min_snr || fixed_bits(options) > 0;
}

std::optional<double> min_snr_for(const Options& options) {
  if (!calibrates(options) || (options.tolerance && fixed_bits(options) == 0)) return options.min_snr;
  return options.min_snr.value_or(kDefaultMinSnrDb);
}

fixed::Format fixed_format_for(const Options& options, const Target& runtime, const GraphProto& graph) {
  const int bits = fixed_bits(options);
  const std::string flag = fmt::format("--quantize w8a{}", bits);
  if (options.samples.empty()) {
    const std::string input = graph.input().empty() ? "INPUT" : graph.input(0).name();
    fail("{} takes its ranges from real inputs; save some with numpy.save, stacked along a new first axis, and give {}",
         flag, flag_text("samples", input + "=FILE.npy"));
  }
  if (options.to.value_or(Form::unroll) != Form::unroll) {
    fail("{} unrolls all steps, as an NPU needs; leave out --to", flag);
  }
  if (options.expose_state) fail("{} must feed the states back, so use --stream in the place of --expose-state", flag);
  const int opset = fixed::first_opset_for(bits);
  if (options.opset.value_or(opset) < opset) fail("{} takes opset {} or later; leave out --opset", flag, opset);
  if (newest_opset() < opset) fail("{} takes opset {}, which this build's ONNX library lacks", flag, opset);
  if (const std::optional<fixed::Format> format = fixed::choose_format(runtime, bits)) return *format;
  fail("{} has no QuantizeLinear and DequantizeLinear for activations of {} bits; {}", quote(runtime.name), bits,
       bits == 16 && fixed::choose_format(runtime, 8) ? "use --quantize w8a8" : "leave out --quantize");
}

void refuse_contradictions(const Options& options, int model_opset) {
  if (const std::string_view reason = why_data_is_unused(options); !reason.empty()) fail("{}", reason);
  if (calibrates(options) && !can_verify()) {
    fail("this build has no ONNX Runtime, so it cannot calibrate; use one that has, or leave out --samples");
  }
  if (verifies(options)) require_comparable(compare_options(options));
  if (const double limit = options.min_snr.value_or(0); !std::isfinite(limit) || limit < 0) {
    fail("the least SNR must be a number from 0 up");
  }
  if (!options.stream.empty() && options.expose_state) fail("--stream carries all states, so leave out --expose-state");
  if (options.sequence && (!options.stream.empty() || options.expose_state)) {
    fail("--sequence takes a model that has its states already; run {} first, and --sequence on its result",
         options.expose_state ? "--expose-state" : "--stream");
  }
  if (!options.opset) return;
  if (*options.opset > std::max(model_opset, newest_opset())) {
    fail("--opset {} is past {}, the newest that is known", *options.opset, newest_opset());
  }
  if (*options.opset < kOldestOpset) {
    fail("--opset {} is below {}, the oldest that can be written", *options.opset, kOldestOpset);
  }
}

Target runtime_for(const Options& options) {
  if (options.target) return load_target(*options.target);
  return {.operators = {Target::kEveryOperator},
          .faults =
              std::set{Fault::fuses_pad_into_max_pool, Fault::trusts_inferred_sizes, Fault::saturates_8_bit_products}};
}

bool takes_opset(const Target& runtime, int opset) { return runtime.newest_opset.value_or(opset) >= opset; }

Int8 int8_for(const Target& runtime) {
  if (runtime.has_all(std::array{"DynamicQuantizeLinear", "MatMulInteger", "Cast"}) &&
      takes_opset(runtime, kInt8Opset)) {
    return runtime.has_all(kRowScaleOperators) ? Int8::products : Int8::products_of_one_row;
  }
  if (runtime.has("DequantizeLinear") && takes_opset(runtime, kDequantizeOpset)) return Int8::weights_only;
  fail(
      "{} cannot run 8-bit weights, which takes DynamicQuantizeLinear and MatMulInteger, or DequantizeLinear; leave "
      "out --quantize",
      quote(runtime.name));
}

/// Picks the smallest form that the runtime runs: a Scan, or else a Loop, or else unrolled steps.
Form form_for(const Target& runtime, std::optional<int> opset) {
  if (runtime.has("Scan") && (opset ? *opset >= kScanOpset : takes_opset(runtime, kScanOpset))) return Form::scan;
  return runtime.has("Loop") && runtime.has("Gather") ? Form::loop : Form::unroll;
}

void choose_form(Plan& plan, const Options& options) {
  if (plan.fixed_integers) {
    plan.form = Form::unroll;
    plan.is_form_fixed = true;
    return;
  }
  const bool asks_for_native = options.to == Form::native;
  plan.is_form_fixed = !plan.has_target || (options.to && !asks_for_native);
  plan.form = plan.is_form_fixed && !asks_for_native ? options.to.value_or(Form::scan) : Form::scan;
  if (!plan.is_form_fixed) plan.form = form_for(plan.runtime, options.opset);

  const bool has_layers = std::ranges::any_of(kLayerOperators, [&](const std::string& op_type) {
    return plan.runtime.has(op_type) || plan.runtime.has("com.microsoft:" + op_type);
  });
  if (plan.uses_int8()) return;  // The layers have no 8-bit form.
  if (!plan.is_form_fixed && has_layers) plan.native = Native::unless_slower;
  if (asks_for_native) plan.native = Native::always;
}

int nearest_opset_of(const Target& runtime, int opset) {
  const int oldest = std::min(runtime.oldest_opset.value_or(0), newest_opset());
  return std::min(std::max(opset, oldest), runtime.newest_opset.value_or(std::numeric_limits<int>::max()));
}

/// --stream may use a name that only --shape gives.
std::vector<std::string> stream_axes_of(const Options& options) {
  std::vector<std::string> axes;
  for (const std::string& request : options.stream) {
    const size_t before = axes.size();
    for (const auto& [input, shape] : options.shapes) {
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == ShapeOption::value_type(request)) axes.push_back(fmt::format("{}={}", input, axis));
      }
    }
    if (axes.size() == before) axes.push_back(request);
  }
  return axes;
}

/// On a time axis of a stream, --shape gives the length of a chunk and frees nothing.
void choose_freed_sizes(Plan& plan, const GraphProto& graph) {
  if (plan.inputs.shapes.empty()) return;
  GraphProto signature;
  *signature.mutable_input() = graph.input();
  const stream::TimeAxes time =
      plan.streams() ? stream::make_time_axes_dynamic(signature, plan.stream_axes) : stream::TimeAxes();
  NameSet with_a_value;
  for (const TensorProto& tensor : graph.initializer()) with_a_value.insert(tensor.name());
  remove_where(*signature.mutable_input(), [&](const ValueInfoProto& input) {
    return with_a_value.contains(input.name()) || plan.inputs.values.contains(input.name());
  });
  plan.freed = take_freed_sizes(signature.input(), plan.inputs.shapes, plan.inputs.dims);
  for (const FreedSize& size : plan.freed) {
    for (const auto& [input, axis] : size.axes) {
      if (!time.by_input.contains(input) || time.by_input.at(input) != axis) continue;
      fail("--shape frees a size under the name {}, which the time axis has; give it another name", quote(size.name));
    }
  }
  plan.comparison.shapes = plan.inputs.shapes;
  plan.comparison.dims = plan.inputs.dims;
}

/// What a model that was streamed before says of itself, if a flag needs its states.
StreamDescription own_stream_of(const Options& options, const ModelProto& model) {
  if (!options.sequence && fixed_bits(options) == 0) return {};
  return stream_description_of(model).value_or(StreamDescription());
}

StatePairs state_pairs_of(const Options& options, const StreamDescription& own_stream) {
  StatePairs pairs = options.states;
  for (const StateReport& state : own_stream.states) pairs.emplace(state.input, state.output);
  for (const auto& [input, output] : pairs) {
    if (options.set.contains(input)) fail("--set makes {} a constant, so it cannot be a state", quote(input));
    if (options.stateless) fail("{} is a state, so leave out --stateless", quote(input));
  }
  return pairs;
}

/// The new axis is called T, unless another one is.
std::string name_for_the_calls(const Options& options, const GraphProto& graph) {
  NameSet taken;
  for (const auto* infos : {&graph.input(), &graph.output()}) {
    for (const ValueInfoProto& info : *infos) {
      for (const auto& dim : info.type().tensor_type().shape().dim()) taken.insert(dim.dim_param());
    }
  }
  for (const auto& [input, shape] : options.shapes) {
    for (const auto& size : shape) taken.insert(size.index() == 1 ? std::get<std::string>(size) : "");
  }
  std::string name = taken.contains("T") ? "calls" : "T";
  while (taken.contains(name)) name += "_";
  return name;
}

void choose_calls(Plan& plan, const Options& options, const GraphProto& graph) {
  ManyCalls& calls = plan.calls.emplace(ManyCalls{plan.states, name_for_the_calls(options, graph)});
  if (const auto count = plan.inputs.dims.extract(calls.dim_name)) calls.count = count.mapped();
  plan.comparison.dims.erase(calls.dim_name);
  for (const auto& [input, value] : options.set) calls.shared_inputs.insert(input);
}

/// Under a target, rolling is there for speed, unless another flag acts on the Scans. Fixed integers unroll them again,
/// and so learn which values are copies of each other.
Rolling rolling_for(const Plan& plan, const Options& options) {
  if (options.roll || plan.streams() || plan.frees_a_length() || plan.fixed_integers) return Rolling::always;
  if (!plan.has_target) return options.to == Form::native ? Rolling::always : Rolling::never;
  const bool needs_scans = plan.uses_int8() || plan.exposed || options.to == Form::scan || options.to == Form::loop;
  return needs_scans ? Rolling::always : Rolling::unless_slower;
}

}  // namespace

Plan make_plan(const Options& options, const ModelProto& model) {
  const int model_opset = opset_of(model);
  refuse_contradictions(options, model_opset);
  const StreamDescription own_stream = own_stream_of(options, model);
  Plan plan{.has_chosen_outputs = !options.outputs.empty(),
            .widens = options.float32 || fixed_bits(options) > 0,
            .inputs = {options.dims, options.shapes, options.set, options.freeze_initializers},
            .stream_axes = stream_axes_of(options),
            .exposed = options.expose_state,
            .states = state_pairs_of(options, own_stream),
            .is_stateless = options.stateless,
            .kept = options.keep,
            .calibrates = calibrates(options) && options.quantize == Quantize::int8,
            .runtime = runtime_for(options),
            .has_target = options.target.has_value(),
            .allows_unsupported = options.allow_unsupported,
            .verifies = verifies(options),
            .comparison = compare_options(options),
            .min_snr_db = min_snr_for(options),
            .feeds_states_back = calibrates(options) && !options.expose_state,
            .present = own_stream.stream.present,
            .requested = {options.to, options.opset, options.loops, options.roll, options.float32}};
  if (options.sequence) choose_calls(plan, options, model.graph());
  choose_freed_sizes(plan, model.graph());
  if (options.quantize == Quantize::int8) plan.int8 = int8_for(plan.runtime);
  if (fixed_bits(options) > 0) plan.fixed_integers = fixed_format_for(options, plan.runtime, model.graph());
  choose_form(plan, options);
  plan.opset = options.opset.value_or(nearest_opset_of(plan.runtime, model_opset));
  if (plan.fixed_integers) plan.opset = std::max(plan.opset, fixed::first_opset_for(fixed_bits(options)));

  const bool takes_every_source =
      plan.has_target || plan.fixed_integers || plan.streams() || options.to == Form::native;
  plan.converts_loops = options.loops || takes_every_source || plan.calls || !plan.freed.empty();
  plan.rolling = rolling_for(plan, options);
  // Before opset 9 a Scan had a batch axis, and is left alone. Only the forms that must remove every Scan fail on it.
  const bool changes_scans = takes_every_source || plan.uses_int8() || plan.exposed;
  plan.converts_scans = plan.form != Form::scan || plan.calls || (changes_scans && model_opset >= kScanOpset);
  plan.simplifies = options.simplify || plan.widens || plan.form == Form::unroll || plan.has_target || plan.streams() ||
                    plan.calls || !options.set.empty() || !plan.freed.empty();
  return plan;
}

std::string_view why_data_is_unused(const Options& options) {
  if (options.min_snr && fixed_bits(options) == 0 && !calibrates(options)) {
    return "--min-snr needs --quantize and --samples";
  }
  if (verifies(options)) return "";
  if (options.tolerance || (!options.inputs.empty() && !calibrates(options))) {
    return "--input and --tolerance need --verify";
  }
  return options.samples.empty() || calibrates(options) ? "" : "--samples needs --verify or --quantize";
}

void require_comparable(const CompareOptions& options) {
  if (!can_verify()) fail("this build has no ONNX Runtime, so it cannot verify or compare; use one that has");
  const double tolerance = options.tolerance.value_or(0);
  if (!std::isfinite(tolerance) || tolerance < 0) fail("the tolerance must be a number from 0 up");
}

Opsets settle_opsets(const Plan& plan, int input, int needed) {
  const int working = std::max({input, plan.opset, needed});
  // Unrolled steps and Loops are made from a Scan, at opset 9. Their own nodes are older, so they can be lowered again.
  const bool is_lowered_again = plan.requested.opset && plan.form != Form::scan &&
                                (needed == kScanOpset || plan.streams() || plan.calls || plan.frees_a_length());
  if (plan.opset < input || is_lowered_again) return {input, working, plan.opset};
  return {input, working, std::max(plan.opset, std::min(working, plan.runtime.newest_opset.value_or(working)))};
}

}  // namespace scanify
