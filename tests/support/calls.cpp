#include "tests/support/calls.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/fact.hpp"

namespace scanify {
namespace {

Tensor stacked_tensors(std::vector<Tensor> entries) {
  for (Tensor& entry : entries) {
    Shape shape = entry.shape();
    shape.insert(shape.begin(), 1);
    entry = entry.reshaped(shape);
  }
  return concat(entries, 0);
}

void check_so_many_calls(const ModelProto& model, const ModelProto& result, const Options& options, int64_t calls) {
  NamedTensors feeds = random_feeds(model);
  NamedTensors states;
  for (const auto& [input, output] : options.states) states.emplace(input, feeds.at(input));
  NamedTensors expected;
  NamedLists inputs;
  NamedLists outputs;
  for (int64_t call = 0; call < calls; ++call) {
    NamedTensors given = random_feeds(model);
    for (auto& [name, tensor] : given) {
      if (!states.contains(name)) inputs[name].push_back(tensor);
      if (states.contains(name)) tensor = states.at(name);
    }
    NamedTensors results = run(model, given);
    for (const auto& [input, output] : options.states) {
      states.at(input) = results.at(output);
      expected.insert_or_assign(output, results.extract(output).mapped());
    }
    for (const auto& [name, tensor] : results) outputs[name].push_back(tensor);
  }
  for (const auto& [name, entries] : inputs) feeds.at(name) = stacked_tensors(entries);
  for (const auto& [name, entries] : outputs) expected.emplace(name, stacked_tensors(entries));
  check_close(run(result, feeds), expected, 1e-4);
}

}  // namespace

NamedTensors random_feeds(const ModelProto& model) {
  NamedTensors feeds;
  for (const ValueInfoProto& input : model.graph().input()) {
    const Fact fact = declared_fact(input);
    Shape shape;
    for (const Size& size : fact.shape.value_or(Sizes())) shape.push_back(size.if_known().value_or(3));
    Ints numbers(element_count(shape).value_or(0));
    std::ranges::generate(numbers, [] { return between(0, 3); });
    feeds.emplace(input.name(),
                  is_floating(fact.type) ? normal(shape, 1, fact.type) : cast(int_tensor(numbers, shape), fact.type));
  }
  return feeds;
}

Options with_own_states(const ModelProto& model, Options options) {
  constexpr std::string_view kNext = "_next";
  for (const std::string& name : names_of(model.graph().output())) {
    if (name.ends_with(kNext)) options.states[name.substr(0, name.size() - kNext.size())] = name;
  }
  return options;
}

Converted check_calls(const ModelProto& model, Options options) {
  options = with_own_states(model, options);
  options.sequence = true;
  Converted result = checked(model, options);
  CHECK(names_of(result.model.graph().input()) == names_of(model.graph().input()));
  CHECK(names_of(result.model.graph().output()) == names_of(model.graph().output()));
  if (!has_runtime()) return result;
  for (const int64_t calls : options.dims.contains("T") ? Ints{options.dims.at("T")} : Ints{1, 2, 9}) {
    CAPTURE(calls);
    check_so_many_calls(model, result.model, options, calls);
  }
  return result;
}

}  // namespace scanify
