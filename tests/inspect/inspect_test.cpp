#include "tests/cli/shell.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;
using Axes = std::map<std::string, int64_t>;

Report inspected(const ModelProto& model, const InspectOptions& options = {}) {
  return inspect(bytes_of(model), options);
}

std::string commands_of(const Report& report) {
  std::vector<std::string> lines;
  for (const CommandReport& command : report.commands) {
    lines.push_back(fmt::format("{}: {}", command.job, fmt::join(command.flags, " ")));
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

/// One call takes a window of samples, and its state. The rate picks one of two layers, and no dimension has a name.
ModelProto detector() {
  return short_model(R"((float[?,?] audio, float[1,?,4] state, int64 rate) => (float y, float next) {
      is_wide = Equal (rate, {=16000})
      channel = Unsqueeze (audio, {1}) frames = Conv <strides = [8]> (channel, K) x = Transpose <perm = [2, 0, 1]> (frames)
      y, next = If (is_wide) <
        then_branch = wide () => (float[?,?,?,?] a, float[?,?,?] b) { a, b = GRU <hidden_size = 4> (x, W, R, B, _, state) },
        else_branch = narrow () => (float[?,?,?,?] c, float[?,?,?] d) { c, d = GRU <hidden_size = 4> (x, W, R, _, _, state) }> })",
                     weights("GRU", 3, 4, {{"K", normal({3, 1, 32})}}));
}

ModelProto one_step() {
  return short_model(R"((float[1,1,3] x, float[1,1,4] a, float[1,1,4] b) => (float y, float p, float q) {
      y, q, p = LSTM <hidden_size = 4> (x, W, R, B, _, a, b) })",
                     weights("LSTM", 3, 4));
}

TEST_CASE("the signature has no defaults, and the sizes that can be inferred") {
  const Report report = inspected(
      model_of("g (float[N,3] x, float[3] gain, int64[-1] ids) => (float[Muly_dim_0,Muly_dim_1] y, int64[picked] z) "
               "{ y = Mul (x, gain) z = Unique (ids) }",
               {{"gain", normal({3})}}));
  const nlohmann::json json = nlohmann::json::parse(to_json(report));
  CHECK(json["inputs"] == nlohmann::json::parse(R"([{"name": "x", "type": "float32", "shape": ["N", 3]},
                                                    {"name": "ids", "type": "int64", "shape": ["?"]}])"));
  CHECK(json["outputs"] == nlohmann::json::parse(R"([{"name": "y", "type": "float32", "shape": ["N", 3]},
                                                     {"name": "z", "type": "int64", "shape": ["picked"]}])"));
  CHECK(json["model"]["opset"] == 17);
}

TEST_CASE("time is the axis that a layer, a kernel or a running sum works along") {
  const auto time_of = [](const std::string& text, const NamedTensors& constants = {}) {
    const TimeReport time = inspected(short_model(text, constants)).time.value_or(TimeReport{"none"});
    return fmt::format("{} {}", time.kind, time.inputs);
  };
  CHECK(
      time_of(
          "(float[N,T,3] x) => (float y) { t = Transpose <perm = [1, 0, 2]> (x) y = GRU <hidden_size = 4> (t, W, R) }",
          weights("GRU", 3, 4)) == R"(dynamic {"x": 1})");
  CHECK(time_of("(float[1,2,9] x, float[1,1,9] mask) => (float y) { m = Mul (x, mask) y = Conv (m, K) }",
                {{"K", normal({2, 2, 3})}}) == R"(traced {"mask": 2, "x": 2})");
  CHECK(time_of("(float[1,1,9,T] x) => (float y) { y = Conv (x, K) }", {{"K", normal({1, 1, 3, 3})}}) ==
        R"(dynamic {"x": 3})");
  CHECK(time_of("(float[N,T] x) => (float y) { y = CumSum (x, {=1}) }") == R"(dynamic {"x": 1})");
  CHECK(time_of("(float[1,7,3] x) => (float y) { y = Softmax <axis = 1> (x) }") == R"(traced {"x": 1})");
  CHECK(time_of("(float[N,3] x) => (float y) { y = Relu (x) }") == "none {}");
  CHECK(required(inspected(one_step()).time).kind == "frame");
  CHECK(required(inspect(test_model("lstm_steps.onnx")).time).inputs == Axes{{"features", 1}});
}

TEST_CASE("states are paired by the graph, then by their names, and then in order") {
  CHECK(inspected(one_step()).state_pairs == Pairs{{"a", "q"}, {"b", "p"}});
  const auto pairs_of = [](const std::string& inputs, const std::string& first, const std::string& second) {
    return inspected(short_model(fmt::format(
                         "({}) => (float y, float {}, float {}) {{ y = Abs (x) {} = Neg (x) {} = Exp (x) }}", inputs,
                         first, second, first, second)))
        .state_pairs;
  };
  CHECK(pairs_of("float[2] x, float[2] left_in, float[2] right_in", "nextRight", "nextLeft") ==
        Pairs{{"left_in", "nextLeft"}, {"right_in", "nextRight"}});
  CHECK(pairs_of("float[2] x, float[2] u, float[2] v", "p", "q") == Pairs{{"u", "p"}, {"v", "q"}});
  CHECK(pairs_of("float[2] cache, float[2] x", "new_cache", "q").at(0) == Pairs::value_type("cache", "new_cache"));
  CHECK(pairs_of("float[2] x, float[3] u", "p", "q").empty());
  CHECK(pairs_of("float[2] x", "p", "q").empty());

  // A head may have the size of the states, and a second signal or a condition that of the result.
  const auto pairs_in = [](const std::string& text) {
    return inspected(short_model(text, {{"D", normal({3, 4})}})).state_pairs;
  };
  CHECK(pairs_in("(float[1,3] x, float[1,4] u, float[1,4] v) => (float y, float p, float q) "
                 "{ m = MatMul (x, D) q = Add (m, v) p = Mul (q, u) y = Tanh (p) }") == Pairs{{"u", "p"}, {"v", "q"}});
  CHECK(
      pairs_in(
          "(float[1,3] x, float[1,4] u) => (float hn, float y) { m = MatMul (x, D) hn = Add (m, u) y = Tanh (hn) }") ==
      Pairs{{"u", "hn"}});
  CHECK(pairs_in("(float[1,3] x, float[1,3] noise) => (float clean) { clean = Sub (x, noise) }").empty());
  CHECK(pairs_in("(float[1,3] x, float[1,3] h) => (float y) { y = Sub (x, h) }") == Pairs{{"h", "y"}});
  CHECK(pairs_in("(float[T,3] x, float[1,4] speaker) => (float y) { m = MatMul (x, D) y = Add (m, speaker) }").empty());
}

TEST_CASE("an input that picks a branch is set, and a size that only the user knows is asked for") {
  const Report report = inspected(detector(), {.target = "onnx2torch"});
  CHECK(report.branch_inputs.at(0).name == "rate");
  CHECK(report.branch_inputs.at(0).values == std::vector<std::string>{"16000"});
  CHECK(report.state_pairs == Pairs{{"state", "next"}});
  CHECK_SAYS(commands_of(report), "target: --set rate=16000 --shape audio=1,? --shape state=1,1,4 --target onnx2torch");
  CHECK(report.lacks.at("onnxruntime").empty());
  CHECK(report.lacks.at("onnx2torch").at("GRU") == 2);
  CHECK(inspect(test_model("gru.onnx")).lacks.at("openvino").empty());  // It has Constant nodes.
}

TEST_CASE("a layer in a function counts like any other") {
  const Report report = inspected(model_of(R"(g (float[T,N,3] X) => (float[T,1,N,4] Y) { Y = local.cell (X, W, R) }
      <domain: "local", opset_import: ["" : 17]> cell (x, w, r) => (y) { y = GRU <hidden_size = 4> (x, w, r) })",
                                           weights("GRU", 3, 4)));
  CHECK(report.lacks.at("onnx2torch") == Axes{{"GRU", 1}});
  CHECK(required(report.time).inputs == Axes{{"X", 0}});
}

TEST_CASE("a job that is refused has its reason, and no command") {
  const Report report = inspect(test_model("lstm_packed.onnx"), {.target = "tract"});
  CHECK(report.commands.empty());
  CHECK_SAYS(report.refusals.at("stream"), "LSTM '/rnn/LSTM': it is bidirectional");
  CHECK_SAYS(report.refusals.at("target"), "TopK");
  CHECK_THROWS_AS(inspect(test_model("gru.onnx"), {.target = "no such runtime"}), Error);
}

TEST_CASE("a streamed model is not streamed again") {
  const Converted frame = checked(plain_layer("GRU"), {.dims = {{"T", 1}, {"N", 1}}, .stream = {"T"}});
  const Report report = inspected(frame.model);
  CHECK(report.state_pairs == Pairs{{"Y_h_in", "Y_h_out"}});
  CHECK(commands_of(report) == "sequence: --sequence --target onnxruntime\nfaster: --target onnxruntime");
}

TEST_CASE("each command that is offered converts, and gives what the original gives") {
  const std::map<std::string, std::string> jobs{{"centred_gru.onnx", "target stream"},
                                                {"gru_dynamo.onnx", "target free"},
                                                {"lstm_frame.onnx", "target sequence"},
                                                {"lstm_loop.onnx", "target stream faster"},
                                                {"lstm_steps.onnx", "target stream free faster"}};
  for (const auto& [name, expected] : jobs) {
    std::vector<std::string> offered;
    for (const CommandReport& command : inspect(test_model(name), {.target = "openvino"}).commands) {
      Shell shell;
      std::vector<std::string> words{test_model(name), shell.result};
      words.insert(words.end(), command.flags.begin(), command.flags.end());
      if (can_verify()) words.emplace_back("--verify");
      const int status = shell(words);
      CHECK_MESSAGE(status == 0, shell.err);
      offered.push_back(command.job);
    }
    CHECK(fmt::to_string(fmt::join(offered, " ")) == expected);
  }
}

TEST_CASE("a refusal ends in flags with the model's own names") {
  const auto ends_with = [](const std::string& message, const std::string& flags) {
    CHECK_MESSAGE(message.ends_with(flags), message);
  };
  ends_with(refusal(test_model("lstm_steps.onnx"), {.stream = {"T"}}), "give --stream features=1");
  ends_with(refusal(test_model("lstm_steps.onnx"), {.stream = {"features=2"}}), "give --stream features=1");
  ends_with(refusal(one_step(), {.stream = {"x=0"}}), "--sequence --state a=q --state b=p");
  ends_with(refusal(one_step(), {.shapes = {{"x", {"T", 1, 3}}}}), "--sequence --state a=q --state b=p");
  ends_with(refusal(one_step(), {.sequence = true}), ": --state a=q --state b=p");
  ends_with(refusal(detector(), {.target = "onnx2torch"}), "--set rate=16000");
  CHECK_SAYS(refusal(detector(), {.target = "onnx2torch"}), "--shape audio=?,?");
  CHECK_SAYS(refusal(detector(), {.dims = {{"T", 20}}}), "have no names. To fix the sizes, give --shape audio=?,?");
  CHECK_SAYS(refusal(plain_layer("GRU"), {.dims = {{"time", 20}}}), "--dim T=?");
  // --shape describes one call, although the inputs have one more axis by the time that the target refuses them.
  const std::string many_calls =
      refusal(detector(), {.target = "onnx2torch", .states = {{"state", "next"}}, .sequence = true});
  ends_with(many_calls, "--set rate=16000");
  CHECK(many_calls.find("audio=?,?,?") == std::string::npos);
  ends_with(refusal(plain_layer("GRU", "clip = -1.0")), "--keep Y");
}

/// With `wide`, the rows have 6 elements, and otherwise 3.
ModelProto with_two_widths() {
  return short_model(R"((float[T,1,K] X, bool wide) => (float Y) { Y = If (wide) <
      then_branch = six () => (float[?,?,?,?] a) { x = MatMul (X, D) a = GRU <hidden_size = 4> (x, W, R, B) },
      else_branch = three () => (float[?,?,?,?] b) { z = MatMul (X, E) b = GRU <hidden_size = 4> (z, W, R, B) }> })",
                     weights("GRU", 3, 4, {{"D", normal({6, 3})}, {"E", normal({3, 3})}}));
}

TEST_CASE("sizes must fit the branch that is picked, and need not fit the other") {
  CHECK_SAYS(refusal(with_two_widths(), {.dims = {{"K", 5}}, .set = {{"wide", "true"}}}),
             "does not fit the given sizes");
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const Options options{.quantize = Quantize::int8,
                        .dims = {{"K", 6}},
                        .set = {{"wide", "true"}},
                        .samples = {{write_tensor(folder.path() / "X.pb", normal({20, 9, 1, 6})), "X"}}};
  CHECK(verified(with_two_widths(), options).passed);
}

TEST_CASE("OpenCV gets a name for each dynamic dimension") {
  const ModelProto model = model_of("g (float[?,3] x) => (float[?,3] y) { y = Concat <axis = 0> (x, x) }");
  const GraphProto graph = checked(model, {.target = "opencv"}).model.graph();
  CHECK(graph.input(0).type().tensor_type().shape().dim(0).dim_param() == "x_axis0");
  CHECK(graph.output(0).type().tensor_type().shape().dim(0).dim_param() == "y_axis0");
}

TEST_CASE("a model of two signals and no state does many calls, with a warning") {
  const ModelProto model = short_model("(float[3] x, float[3] noise) => (float clean) { clean = Sub (x, noise) }");
  CHECK_SAYS(checked(model, {.sequence = true}).warnings(), "nothing is fed back");
}

TEST_CASE("a result whose layer is guarded keeps its time axis, and --stream asks for the original") {
  ModelProto loop;
  REQUIRE(loop.ParseFromString(read_file(test_model("lstm_loop.onnx"))));
  const ModelProto guarded = checked(loop, {.target = "onnxruntime"}).model;
  CHECK(required(inspected(guarded).time).inputs == Axes{{"features", 0}});
  CHECK_SAYS(refusal(guarded, {.stream = {"T"}}), "Give --stream to the original model");
}

TEST_CASE("mistakes with states get the likely pairs") {
  CHECK_SAYS(refusal(one_step(), {.states = {{"h", "hn"}}, .sequence = true}),
             "likely pairs are --state a=q --state b=p");
  CHECK_SAYS(checked(one_step(), {.shapes = {{"x", {1, "N", 3}}}}).warnings(),
             "'a', 'b': this input seems to be a state");
}

TEST_CASE("no offer leaves a model that does nothing") {
  const std::string message = refusal(test_model("lstm_stacked.onnx"), {.stream = {"T"}});
  CHECK_SAYS(message, "it is bidirectional");
  CHECK(message.find("--outputs") == std::string::npos);
}

TEST_CASE("samples that lack an axis of size 1 are told their shape") {
  if (!has_runtime()) return;
  const TemporaryFolder folder;
  const auto refusal_on = [&](const Shape& shape) {
    return refusal(one_step(),
                   {.verify = true, .samples = {{write_tensor(folder.path() / "x.pb", normal(shape)), "x"}}});
  };
  CHECK_SAYS(refusal_on({20, 3}), "reshape it to [20, 1, 1, 3]");
  CHECK_SAYS(refusal_on({1, 1, 3}), "save x[None]");
  CHECK(refusal_on({20, 4}).find("reshape") == std::string::npos);
}

TEST_CASE("int8 says so if the file hardly shrinks") {
  Shell shell;
  CHECK(shell({test_model("centred_gru.onnx"), shell.result, "--quantize", "int8"}) == 0);
  CHECK_SAYS(shell.out, "since int8 shrinks only recurrent weights");
  CHECK(shell({test_model("conv_gru.onnx"), shell.result, "--quantize", "int8"}) == 0);
  CHECK(shell.out.find("shrinks only") == std::string::npos);
}

TEST_CASE("a stream of many nodes is not told to stream") {
  const Converted result = unchecked(plain_layer("GRU"), {.to = Form::unroll, .dims = {{"T", 300}}, .stream = {"T"}});
  CHECK_SAYS(result.warnings(), "many seconds to load; --to scan");
}

TEST_CASE("a made-up state gets the batch of the input") {
  if (!has_runtime()) return;
  Options options{.shapes = {{"audio", {5, 64}}}, .set = {{"rate", "16000"}}};
  CHECK(verified(detector(), options).passed);

  options.shapes["state"] = {1, 3, 4};
  options.verify = true;
  const std::string message = refusal(detector(), options);
  CHECK_SAYS(message, "GRU node");
  CHECK(message.find("If node") == std::string::npos);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
