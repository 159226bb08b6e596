#include "src/verify/inputs/model_pair.hpp"

#include <algorithm>

#include "onnx_rewrite/passes/settings.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "src/state/states.hpp"

namespace scanify {
namespace {

/// An input that --set names stays one, with that value as its default, so that the runtime folds nothing for it.
Model with_settings(Model model, const CompareOptions& options, bool must_have_them) {
  std::map<std::string, std::string> settings = options.set;
  GraphProto inputs;
  *inputs.mutable_input() = model.proto.graph().input();
  const auto is_absent = [&](const auto& setting) {
    return std::ranges::count(inputs.input(), setting.first, &ValueInfoProto::name) == 0;
  };
  if (!must_have_them) std::erase_if(settings, is_absent);
  if (settings.empty()) return model;
  raise_to_ir_4(model.proto);
  const FixedInputs fixed = must_have_them ? fix_inputs(inputs, options.dims, options.shapes, settings)
                                           : fix_inputs(inputs, {}, {}, settings);
  for (const auto& [name, value] : fixed.values) set_default(model, name, value);
  return model;
}

/// The sizes only choose the inputs: the original runs as it is.
ModelProfile sized_profile(Model model, const CompareOptions& options) {
  fix_inputs(*model.proto.mutable_graph(), options.dims, options.shapes, options.set);
  return profile_of(std::move(model));
}

/// The conversion would be blamed if only the original got another value for such an input.
void require_defaults_unchanged(const ModelPair& pair, const ConversionDetails* conversion) {
  for (const TensorProto& stored : pair.expected.proto.graph().initializer()) {
    const std::string& name = stored.name();
    const bool is_set = pair.options.set.contains(name);
    const bool is_frozen = conversion != nullptr && std::ranges::count(pair.second.inputs, name, &Input::name) == 0;
    if (!pair.feeder.is_given(name) || !(is_set || is_frozen)) continue;
    const std::optional<Tensor> value = pair.expected.read(stored);
    const std::optional<Tensor> given = pair.feeder.fixed_value(name);
    if (value && given && value->shape() == given->shape() && value->bytes() == given->bytes()) continue;
    fail("{} makes {} a constant, and {} gives it another value; leave out one of the two",
         is_set ? "--set" : "--freeze-initializers", quote(name), given ? "--input" : "--samples");
  }
}

std::optional<ChunkFeeder> chunks_for(const ConversionDetails* conversion, const Model& second) {
  if (conversion == nullptr || !conversion->chunking) return std::nullopt;
  return ChunkFeeder(*conversion->chunking, conversion->states, second);
}

/// In a recording the model's own states start at zeros, and every step is present.
std::map<std::string, double> fillings_for(const ConversionDetails* conversion) {
  std::map<std::string, double> fillings;
  if (conversion == nullptr || !conversion->feeds_states_back) return fillings;
  for (const StateReport& state : conversion->states) {
    if (is_the_models_own(state)) fillings[state.input] = 0;
  }
  if (conversion->present) fillings[*conversion->present] = 1;
  return fillings;
}

}  // namespace

ModelPair::ModelPair(Model first_model, Model second_model, const CompareOptions& given,
                     const ConversionDetails* conversion)
    : chunks(chunks_for(conversion, second_model)),
      options(chunks ? chunks->for_the_whole_sequence(given, first_model) : given),
      expected(with_settings(std::move(first_model), options, true)),
      actual(with_settings(std::move(second_model), options, false)),
      first(sized_profile(expected, options)),
      second(chunks ? chunks->for_any_length(profile_of(actual)) : profile_of(actual)),
      feeder(first, second, options, fillings_for(conversion)) {
  require_defaults_unchanged(*this, conversion);
  // Unrolling copies DequantizeLinear nodes, which rounds nothing.
  if (conversion != nullptr && conversion->quantized_layers.empty() && !conversion->has_fixed_integers) {
    second.dequantized_constants = first.dequantized_constants;
  }
  if (conversion != nullptr && conversion->is_dequantized) first.has_8_bit_products = true;
  if (chunks) chunks->choose_lengths(feeder);
  if (conversion != nullptr && conversion->does_many_calls) feeder.offer_for_sizes(conversion->flags_to_fix_a_call);
  // With chunks, each sample is a whole sequence.
  if (conversion == nullptr || !conversion->feeds_states_back || chunks) return;
  for (const StateReport& state : conversion->states) {
    const bool takes_its_samples = feeder.samples()->holds(state.input) && !conversion->has_fixed_integers;
    if (!takes_its_samples) fed_back.emplace(state.output, state.input);
  }
}

}  // namespace scanify
