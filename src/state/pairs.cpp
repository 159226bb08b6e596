#include "src/state/pairs.hpp"

#include <algorithm>
#include <ranges>

namespace scanify {
namespace {

const ValueInfoProto& declaration_of(const std::string& name, const Repeated<ValueInfoProto>& all,
                                     std::string_view kind) {
  if (const auto found = std::ranges::find(all, name, &ValueInfoProto::name); found != all.end()) return *found;
  std::vector<std::string> names;
  for (const ValueInfoProto& each : all) names.push_back(each.name());
  fail("--state takes INPUT=OUTPUT, and {0} is no {1} of the model, or another flag has removed it; the {1}s are {2}",
       quote(name), kind, quote_some(names));
}

std::string type_and_shape(const Fact& fact) {
  return fmt::format("{}{}", name_of(fact.type), fact.shape ? " " + shape_text(*fact.shape) : "");
}

}  // namespace

Fact fact_of_output(const ValueInfoProto& output, Scope& scope) {
  const Fact declared = declared_fact(output);
  Fact fact = scope.fact(output.name());
  if (fact.type == Type::unknown) fact.type = declared.type;
  if (!fact.shape) fact.shape = declared.shape;
  return fact;
}

bool may_be_fed_back(const Fact& input, const Fact& output) {
  if (input.type == Type::unknown || input.type != output.type) return false;
  return !output.shape || input.allows(*output.shape);
}

void require_fitting_pairs(const StatePairs& pairs, Editor& editor) {
  const GraphProto& graph = editor.graph();
  Scope scope(editor);
  Renames inputs_by_output;
  for (const auto& [input, output] : pairs) {
    const Fact taken = scope.fact(declaration_of(input, graph.input(), "input").name());
    const Fact given = fact_of_output(declaration_of(output, graph.output(), "output"), scope);
    if (!may_be_fed_back(taken, given)) {
      fail("--state cannot feed {} back as {}: the output is {}, and the input is {}", quote(output), quote(input),
           type_and_shape(given), type_and_shape(taken));
    }
    if (const auto [earlier, is_new] = inputs_by_output.emplace(output, input); !is_new) {
      fail("--state feeds {} back as both {} and {}; each input needs an output of its own", quote(output),
           quote(earlier->second), quote(input));
    }
  }
}

std::vector<CarriedState> with_own_states(const std::vector<CarriedState>& added, const StatePairs& pairs,
                                          const Model& model) {
  const GraphProto& graph = model.proto.graph();
  std::vector<CarriedState> states;
  for (const ValueInfoProto& input : graph.input()) {
    const auto pair = pairs.find(input.name());
    if (pair == pairs.end()) continue;
    const auto stored = std::ranges::find(graph.initializer(), input.name(), &TensorProto::name);
    states.push_back({.name = std::string(kOwnState),
                      .input = input,
                      .output = declaration_of(pair->second, graph.output(), "output"),
                      .start = stored != graph.initializer().end() ? model.read(*stored) : std::nullopt});
  }
  states.insert(states.end(), added.begin(), added.end());
  return states;
}

}  // namespace scanify
