// What the caller of a streamed model sees, and what --verify finds.
#include <nlohmann/json.hpp>

#include "onnx_rewrite/file/load.hpp"
#include "onnx_rewrite/system/temporary.hpp"
#include "src/verify/verify.hpp"
#include "tests/support/chunks.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// Two inputs along time and one without, a dynamic batch, and a layer that runs along time for each of 3 bands.
ModelProto enhancer(int opset = 17) {
  static const NamedTensors constants = weights("GRU", 4, 4, {{"folded", int_list({0, -1, 4})}});
  return model_of(
      R"(g (float[N,T,3,2] mic, float[N,T,3,2] far, float[N,1,1,4] speaker) => (float[T,?,?,4] Y, float[1,?,4] last) {
      both = Concat <axis = 3> (mic, far) x = Mul (both, speaker) t = Transpose <perm = [1, 0, 2, 3]> (x)
      rows = Reshape (t, folded) Y, last = GRU <hidden_size = 4> (rows, W, R, B) })",
      constants, opset);
}

NamedTensors enhancer_feeds() {
  return {{"mic", normal({2, 12, 3, 2})}, {"far", normal({2, 12, 3, 2})}, {"speaker", normal({2, 1, 1, 4})}};
}

ModelProto strided(const std::string& steps = "T") {
  return along_time("Y = Conv <pads = [19, 0], strides = [2], dilations = [10]> (X, K)", steps,
                    {{"K", normal({4, 4, 3})}});
}

TEST_CASE("the report and the metadata say how to feed a streamed model") {
  const Converted result = check_chunks(enhancer(), enhancer_feeds(), streaming("mic=1"));
  const auto report = nlohmann::json::parse(to_json(result.report));
  CHECK(report["stream"] ==
        nlohmann::json::parse(R"({"inputs": {"far": 1, "mic": 1}, "outputs": {"Y": 0, "last": null}, "multiple": 1,
      "delay": {"Y": 0}, "present": null, "flush": 0, "length_multiple": 1, "length_remainder": 0, "length": null})"));
  CHECK(report["states"] ==
        nlohmann::json::parse(R"([{"node": "Y", "state": "h", "input": "Y_h_in", "output": "Y_h_out",
      "has_default": false, "shape": [1, "N", 3, 4], "type": "float32"}])"));
  REQUIRE(result.model.metadata_props_size() == 1);
  CHECK(result.model.metadata_props(0).key() == "onnx_scanify.stream");
  auto expected = report["stream"];
  expected.update({{"version", 1}, {"states", report["states"]}});
  CHECK(nlohmann::json::parse(result.model.metadata_props(0).value()) == expected);
  CHECK_SAYS(refusal(result.model, streaming()), "streamed already");
}

TEST_CASE("streaming combines with the other flags") {
  const NamedTensors feeds = enhancer_feeds();
  const Converted line =
      check_chunks(enhancer(), feeds, streaming("T", {.to = Form::unroll, .dims = {{"T", 1}, {"N", 2}}}));
  for (const char* op : {"GRU", "If", "Scan", "Shape"}) CHECK(count(line.model, op) == 0);
  CHECK(count(check_chunks(enhancer(), feeds, streaming("T", {.keep = {"Y"}})).model, "GRU") == 1);
  CHECK_SAYS(check_chunks(enhancer(9), feeds).warnings(), "the result has opset 11");
  const Converted small = checked(enhancer(), streaming("T", {.quantize = Quantize::int8}));
  CHECK(small.report.nodes.at(0).quantized);
  check_close(in_chunks(small, feeds, {1, 5}), run(enhancer(), feeds), 0.05);
}

TEST_CASE("a constant start needs no Where") {
  const ModelProto model = along_time(R"(p = Pad (X, {0, 0, 2, 0, 0, 0}, value) c = Conv (p, K) s = CumSum (c, {=2})
      Y = MaxPool <kernel_shape = [3], pads = [2, 0]> (s))",
                                      "T", {{"value", normal({})}, {"K", normal({4, 4, 3})}});
  const Converted result =
      check_chunks(model, {{"X", normal({2, 4, 8})}}, streaming("T", {.dims = {{"T", 1}}, .target = "nnapi"}));
  CHECK(result.report.unsupported.empty());
}

TEST_CASE("a state of a size that no input has may start at -inf") {
  const ModelProto model = model_of(R"(g (float[N,1,T,F] X) => (float[N,1,T,?] Y) {
      narrow = Conv <strides = [1, 2]> (X, across) Y = MaxPool <kernel_shape = [2, 1], pads = [1, 0, 0, 0]> (narrow) })",
                                    {{"across", normal({1, 1, 1, 3})}});
  check_chunks(model, {{"X", normal({2, 1, 8, 9})}});
}

TEST_CASE("a state of a size that no input has starts at size 1") {
  const ModelProto model = model_of(R"(g (float[N,1,T,F] X) => (float[N,1,T,?] Y) {
      narrow = Conv <strides = [1, 2]> (X, across) Y = Conv <pads = [1, 0, 0, 0]> (narrow, along) })",
                                    {{"across", normal({1, 1, 1, 3})}, {"along", normal({1, 1, 2, 1})}});
  CHECK(states_of(check_chunks(model, {{"X", normal({2, 1, 8, 9})}})) == "history[N,1,1,?] started[1]");
}

TEST_CASE("a chunk that the strides do not divide is an error") {
  CHECK_SAYS(refusal(strided(), streaming("T", {.dims = {{"T", 3}}})), "need a multiple of 2");
  if (!has_runtime()) return;
  const Converted result = checked(strided(), streaming());
  CHECK_THROWS_WITH(in_chunks(result, {{"X", normal({2, 4, 3})}}, {3}),
                    doctest::Contains("a_chunk_must_be_a_multiple_of_2_steps"));
}

TEST_CASE("a request that fits no axis is refused") {
  for (const char* request : {"time", "mic", "mic=4", "mic=1x", "other=1"}) {
    CHECK_SAYS(refusal(enhancer(), streaming(request)), "its inputs are 'mic' [N, T, 3, 2], ");
  }
  CHECK_SAYS(refusal(enhancer(), streaming("T", streaming("mic=2"))), "two time axes in input 'mic'");
  CHECK_SAYS(refusal(enhancer(), streaming("T", {.expose_state = std::vector<std::string>()})),
             "leave out --expose-state");
  const ModelProto apart = model_of("g (float[A] a, float[B] b) => (float[A] Y) { Y = Add (a, b) }");
  CHECK_SAYS(refusal(model_of("g (float[2,T] a, float a) => (float[2,T] Y) { Y = Abs (a) }"), streaming()),
             "two inputs are called 'a'");
  CHECK_SAYS(refusal(apart, streaming("A")), "'b' does not follow the sequence's length; if it comes from an input");
  CHECK_SAYS(refusal(apart, streaming("A")), "add --stream b=0");
  CHECK_SAYS(refusal(apart, streaming("B", streaming("A", {.dims = {{"B", 1}}}))), "calls all its axes 'A'");
  check_chunks(apart, {{"a", normal({6})}, {"b", normal({6})}}, streaming("A", streaming("B")));
}

TEST_CASE("--verify feeds chunks for longer than the history") {
  if (!has_runtime()) return;
  for (const Options& options :
       {streaming(), streaming("T", {.dims = {{"T", 2}}}), streaming("X=2", {.shapes = {{"X", {2, 4, 6}}}})}) {
    const Verification found = verified(strided(), options);
    CHECK(found.pieces_agree == true);
    CHECK(found.notes.size() == 1);
  }
  CHECK(verified(enhancer(), streaming()).pieces_agree == true);
  const std::string notes =
      fmt::to_string(fmt::join(verified(strided("15"), streaming("X=2", {.dims = {{"T", 4}}})).notes, "\n"));
  CHECK_SAYS(notes, "a sequence of 15 steps was fed in 4 chunks");
  CHECK_SAYS(notes, "the original takes only that length");
  CHECK_SAYS(notes, "no longer than the 20 steps that the model looks back");
  CHECK_SAYS(notes, "its last chunk was filled with zeros");
}

TEST_CASE("--verify fails if the oldest step of a history is lost") {
  if (!has_runtime()) return;
  const ModelProto original =
      along_time("Y = Conv <pads = [40, 0], dilations = [40]> (X, K)", "T", {{"K", normal({4, 4, 2})}});
  Converted result = checked(original, streaming("T", {.dims = {{"T", 1}}}));
  const auto verdict = [&] {
    const ConversionDetails details{.states = result.report.states,
                                    .chunking = Chunking{result.report.stream.value_or(StreamReport()), 40}};
    return compare_models(parse_model(original.SerializeAsString()), parse_model(result.model.SerializeAsString()), {},
                          &details);
  };
  CHECK(verdict().passed);
  std::vector<double> mask(40, 1);
  mask[0] = 0;
  add_initializers(result.model, {{"mask", real_tensor(Type::float32, mask, {40})}});
  for (NodeProto& node : *result.model.mutable_graph()->mutable_node()) {
    rename_values(node, {{"Y_history_out", "kept"}});
  }
  *result.model.mutable_graph()->add_node() = make_node("Mul", {"kept", "mask"}, "Y_history_out");
  CHECK(verdict().pieces_agree == false);
  CHECK_SAYS(verdict().failure, "output 'Y' is ");
}

TEST_CASE("a sample of a streamed model is its first call") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const Converted result = checked(strided(), streaming("T", {.dims = {{"T", 4}}, .save_samples = folder.path()}));
  const auto saved = [&](const std::string& name) {
    TensorProto tensor;
    REQUIRE(tensor.ParseFromString(read_file(folder.path() / "test_data_set_0" / name)));
    return std::pair(tensor.name(), from_proto(tensor));
  };
  check_close(run(result.model, {saved("input_0.pb"), saved("input_1.pb")}), {saved("output_0.pb")});
}

TEST_CASE("streaming a layer along its batch gets a warning") {
  CHECK_SAYS(checked(plain_layer("GRU"), streaming("N")).warnings(), "no state is carried");
  CHECK(checked(plain_layer("GRU"), streaming("T")).warnings() == "");
}

TEST_CASE("a streamed model is verified on more steps than it cuts off") {
  if (!has_runtime()) return;
  const ModelProto model =
      along_time("a = Slice (X, {9}, {1000000000000}, {2}) b = Sin (a) Y = Pad (b, {0, 0, 9, 0, 0, 0})");
  CHECK(verified(model, streaming()).passed);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
