#include "src/state/pairs.hpp"

#include <algorithm>
#include <ranges>

namespace scanify {
namespace {

/// With more pairs than this, each input is offered only the first output that is still free.
constexpr size_t kMostPairsOffered = 12;

const ValueInfoProto& declaration_of(const std::string& name, const Repeated<ValueInfoProto>& all,
                                     std::string_view kind) {
  if (const auto found = std::ranges::find(all, name, &ValueInfoProto::name); found != all.end()) return *found;
  std::vector<std::string> names;
  for (const ValueInfoProto& each : all) names.push_back(each.name());
  fail("--state takes INPUT=OUTPUT, and {0} is no {1} of the model, or another flag has removed it; the {1}s are {2}",
       quote(name), kind, quote_some(names));
}

/// What inference finds, and what the output declares where that finds nothing.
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

std::string type_and_shape(const Fact& fact) {
  return fmt::format("{}{}", name_of(fact.type), fact.shape ? " " + shape_text(*fact.shape) : "");
}

}  // namespace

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

std::string offer_of_pairs(Scope& scope, const NameSet& no_states) {
  const GraphProto& graph = scope.editor().graph();
  std::vector<std::string> inputs;
  for (const ValueInfoProto& input : graph.input()) {
    if (!scope.is_overridable(input.name())) inputs.push_back(input.name());
  }
  if (inputs.size() < 2) return "";  // One input must bring the data.

  std::erase_if(inputs, [&](const std::string& input) { return no_states.contains(input); });
  std::vector<std::pair<std::string, Fact>> outputs;
  for (const ValueInfoProto& output : graph.output()) {
    if (!no_states.contains(output.name())) outputs.emplace_back(output.name(), fact_of_output(output, scope));
  }

  std::vector<std::string> all;
  std::vector<std::string> in_order;
  std::vector<bool> is_taken(outputs.size());
  for (const std::string& input : inputs) {
    bool has_an_output = false;
    for (size_t at = 0; at < outputs.size(); ++at) {
      const bool is_free = !has_an_output && !is_taken[at];
      if (!is_free && all.size() > kMostPairsOffered) continue;
      if (!may_be_fed_back(scope.fact(input), outputs[at].second)) continue;
      all.push_back(fmt::format("--state {}={}", printable(input), printable(outputs[at].first)));
      if (!is_free) continue;
      is_taken[at] = has_an_output = true;
      in_order.push_back(all.back());
    }
  }
  return fmt::to_string(fmt::join(all.size() <= kMostPairsOffered ? all : in_order, " "));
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
