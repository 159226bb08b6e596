#include "tests/support/target_file.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

using NameList = std::vector<std::string>;

ModelProto with_a_second_head() {
  return model_of(
      R"(g (float[T,2,3] X, float[4] prior) => (float[T,1,2,4] Y, float[T,1,2,4] odd) {
        steps = GRU <hidden_size = 4> (X, W, R, B)  Y = Tanh (steps)
        weighted = Mul (steps, prior)  odd = Sinh (weighted) })",
      weights("GRU", 3, 4));
}

TEST_CASE("--outputs keeps the named values in their order, and drops the inputs that none needs") {
  const ModelProto model = with_a_second_head();
  const ModelProto result = checked(model, {.verify = has_runtime(), .outputs = {"steps", "Y"}}).model;
  CHECK(names_of(result.graph().output()) == NameList{"steps", "Y"});
  CHECK(names_of(result.graph().input()) == NameList{"X"});
  CHECK(result.graph().output(0).type().tensor_type().shape().dim(0).dim_param() == "T");
  CHECK(count(result, "Sinh") == 0);
  if (!has_runtime()) return;
  const NamedTensors feeds{{"X", normal({5, 2, 3})}};
  const NamedTensors original = run(model, {{"X", feeds.at("X")}, {"prior", normal({4})}});
  check_close(run(result, feeds), {{"Y", original.at("Y")}});
}

TEST_CASE("--outputs names what is wrong with a name") {
  ModelProto model = with_a_second_head();
  model.mutable_graph()->mutable_node(0)->set_name("layer");
  CHECK_SAYS(refusal(model, {.outputs = {"step"}}), "no value 'step' to make an output (did you mean 'steps'?)");
  CHECK_SAYS(refusal(model, {.outputs = {"layer"}}), "that node gives 'steps'");
  CHECK_SAYS(refusal(model, {.outputs = {"Y", "Y"}}), "'Y' is named twice");
  const ModelProto scanned = checked(model).model;
  const std::string inner = graph_attribute(first(scanned, "Scan"), "body").node(0).output(0);
  CHECK_SAYS(refusal(scanned, {.outputs = {inner}}), "only inside a branch or a loop");
}

TEST_CASE("a refusal offers the outputs that the target can compute") {
  const TargetFile file;
  Options options = file.with(R"(, "GRU")");
  CHECK_SAYS(refusal(with_a_second_head(), options), "--outputs Y needs none of those nodes");
  options.outputs = {"Y"};
  CHECK(checked(with_a_second_head(), options).report.unsupported.empty());
}

TEST_CASE("--outputs keeps the description of a stream true, or drops it") {
  const Converted streamed = checked(with_a_second_head(), {.stream = {"T"}});
  const std::string state = streamed.report.states.at(0).output;
  const ModelProto fewer = checked(streamed.model, {.outputs = {"Y", state}}).model;
  REQUIRE(fewer.metadata_props_size() == 1);
  CHECK_SAYS(fewer.metadata_props(0).value(), R"("outputs":{"Y":0})");
  for (const NameList& outputs : {NameList{"Y"}, NameList{"weighted", state}}) {
    const Converted result = checked(streamed.model, {.outputs = outputs});
    CHECK(result.model.metadata_props().empty());
    CHECK_SAYS(result.warnings(), "is left out");
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
