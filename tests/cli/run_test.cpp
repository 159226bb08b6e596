#include "src/cli/arguments.hpp"
#include "tests/cli/shell.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

TEST_CASE("the summary lists each node and then the file") {
  Shell shell;
  CHECK(shell({shell.stacked, shell.result, "--keep", "/rnn/LSTM_1"}) == 0);
  CHECK_SAYS(shell.out, "/rnn/LSTM    LSTM  bidirectional  hidden 16  -> Scan, merged\n");
  CHECK_SAYS(shell.out, "stays: --keep names it\n77 nodes: 5 Add, 5 Concat, ");
  CHECK_SAYS(shell.out, " Unsqueeze\nin ONNX Runtime these Scans are slower");
  CHECK_SAYS(shell.out, "the fastest form\nwrote " + shell.result);
  CHECK(shell({shell.stacked, shell.result, "--quiet"}) == 0);
  CHECK((shell.out + shell.err).empty());
}

TEST_CASE("a name may hold a comma or an equals sign in every flag") {
  Shell shell;
  ModelProto model = model_of(R"(g (float[T,1,3] X) => (float[T,1,1,4] Y) {
    a = GRU <hidden_size = 4> (X, W, R) b = GRU <hidden_size = 4> (X, W, R, B) Y = Add (a, b) })",
                              weights("GRU", 3, 4));
  GraphProto& graph = *model.mutable_graph();
  graph.mutable_node(0)->set_name("gru(3,h=4)");
  graph.mutable_input(0)->set_name("x,k=1");
  for (const int at : {0, 1}) graph.mutable_node(at)->set_input(0, "x,k=1");
  const std::string source = shell.saved(model);
  const auto report_with = [&](std::vector<std::string> flags) {
    flags.insert(flags.end(), {source, shell.result, "--report", shell.report});
    CHECK(shell(flags) == 0);
    CHECK(shell.err == "");
    return shell.read_report();
  };
  CHECK(report_with({"--keep", "b,gru(3,h=4)"})["operators"]["GRU"] == 2);
  CHECK(report_with({"--expose-state=gru(3,h=4)"})["states"].size() == 1);
  CHECK(report_with({"--stream", "x,k=1=0", "--shape", "x,k=1=2,1,3"})["states"].size() == 2);
  if (!has_runtime()) return;
  const std::string one = write_tensor(shell.folder.path() / "a=b.pb", normal({5, 1, 3}));
  const std::string many = write_tensor(shell.folder.path() / "c=d.pb", normal({4, 5, 1, 3}));
  CHECK(report_with({"--verify", "--input", "x,k=1=" + one})["verification"]["passed"] == true);
  for (const std::string& samples : {"x,k=1=" + many, many}) {
    CHECK(report_with({"--verify", "--samples", samples})["verification"]["samples"] == 4);
  }
}

TEST_CASE("a run that fails leaves no saved samples") {
  if (!has_runtime()) return;
  Shell shell;
  const std::string saved = shell.folder.path() / "saved";
  CHECK(shell({shell.stacked, shell.result, "--save-samples", saved, "--report", "/dev/full"}) == 1);
  CHECK(files_in(shell.folder.path()).empty());
}

TEST_CASE("--samples takes a file or a folder and adds to the table") {
  Shell shell;
  const std::string model = shell.saved(plain_layer("GRU"));
  const std::string file = write_tensor(shell.folder.path() / "a=b,c.pb", normal({4, 5, 2, 3}));
  const std::string folder = write_samples(shell.folder.path() / "rate=1", {{{"X", normal({5, 2, 3})}}}).path;
  CHECK(shell({model, shell.result, "--samples", folder}) == 2);
  CHECK_SAYS(shell.err, "--samples needs --verify or --quantize");
  for (const char* text : {"", "X=", "=x.npy"}) CHECK(shell({model, shell.result, "--verify", "--samples", text}) == 2);
  CHECK(shell({"compare", model, model, "--samples", "X=" + file, "--report", file}) == 2);
  CHECK(shell({"compare", model, model, "--samples", folder, "--report", folder + "/test_data_set_0/input_0.pb"}) == 2);
  for (const char* flag : {"--samples", "--input"}) {
    CHECK(shell({model, file, "--verify", flag, "X=" + file}) == 1);
    CHECK_SAYS(shell.err, "the result would replace");
  }
  if (!has_runtime()) return;
  CHECK(shell({model, shell.result, "--quantize", "int8", "--verify", "--samples", "X=" + file}) == 0);
  CHECK_SAYS(shell.out, "output  SNR      worst sample  absolute");
  CHECK_SAYS(shell.out, "over 4 samples");
  CHECK(shell({"compare", model, model, "--samples", folder, "--report", shell.report}) == 0);
  CHECK(shell.read_report()["verification"]["outputs"][0].at("snr_db").is_null());
}

TEST_CASE("help and version need no model") {
  Shell shell;
  CHECK(shell({"--help"}) == 0);
  CHECK_SAYS(shell.out, "Frame by frame:\n  --stream");
  CHECK_SAYS(shell.out, "|native  the form");
  CHECK(shell({"--version"}) == 0);
  CHECK(shell.out == fmt::format("onnx-scanify {}\n", version()));
}

TEST_CASE("wrong usage is status 2 and writes nothing") {
  Shell shell;
  const std::vector<std::vector<std::string>> mistakes{{"third.onnx"},
                                                       {"--fast"},
                                                       {"--to", "while"},
                                                       {"--set", "gain"},
                                                       {"--set", "gain=1", "--set", "gain=2"},
                                                       {"--quantize", "int4"},
                                                       {"--opset", "new"},
                                                       {"--opset"},
                                                       {"--dim", "T"},
                                                       {"--dim", "T=0"},
                                                       {"--dim", "T=1", "--dim", "T=2"},
                                                       {"--shape", "features=1,2x"},
                                                       {"--tolerance", "0.1"},
                                                       {"--verify", "--tolerance", "nan"},
                                                       {"--report", shell.result},
                                                       {"--report", shell.stacked}};
  for (std::vector<std::string> words : mistakes) {
    words.insert(words.begin(), {shell.stacked, shell.result});
    CHECK_MESSAGE(shell(words) == 2, fmt::to_string(fmt::join(words, ", ")));
    CHECK_SAYS(shell.err, "--help");
  }
  CHECK(shell({}) == 2);
  CHECK(shell({"inspect", shell.stacked, "--verify"}) == 2);
  CHECK(files_in(shell.folder.path()).empty());
}

TEST_CASE("a refusal is status 1 and only the report is written") {
  Shell shell;
  CHECK(shell({shell.saved(plain_layer("GRU", "clip = -1.0")), shell.result, "--report", shell.report}) == 1);
  CHECK_SAYS(shell.err, "error: cannot convert 1 node");
  CHECK(fmt::to_string(fmt::join(files_in(shell.folder.path()), ", ")) == "in.onnx, report.json");
  CHECK(shell.read_report()["nodes"][0]["outcome"] == "refused");
  CHECK(shell({shell.stacked, shell.result + "/nowhere/out.onnx"}) == 1);
}

TEST_CASE("a failed comparison is status 3 and only the report is written") {
  if (!has_runtime()) return;
  Shell shell;
  CHECK(shell({shell.stacked, shell.result, "--quantize", "int8", "--verify", "--tolerance", "1e-7", "--report",
               shell.report}) == 3);
  CHECK_SAYS(shell.out, "DIFFERS");
  CHECK(fmt::to_string(fmt::join(files_in(shell.folder.path()), ", ")) == "report.json");
  CHECK(shell.read_report()["verification"]["passed"] == false);

  CHECK(shell({shell.stacked, shell.result}) == 0);
  CHECK(shell({"compare", shell.stacked, shell.result, "--dim", "T=4"}) == 0);
  CHECK(shell({"compare", shell.stacked, test_model("gru.onnx")}) == 3);
}

TEST_CASE("inspect describes the model, and writes nothing") {
  Shell shell;
  const std::string path = shell.saved(plain_layer("GRU", "clip = 3.0"));
  CHECK(shell({"inspect", path}) == 0);
  CHECK_SAYS(shell.out, "input    X  float32 [T, N, 3]\n");
  CHECK_SAYS(shell.out, "time     seems to be axis 0 of X, which is dynamic\nstreams  yes, with no delay\n");
  CHECK_SAYS(shell.out, "  Y     GRU  forward    3      4       clip=3\n");
  CHECK_SAYS(shell.out, path + " frame.onnx --stream T --target onnxruntime\n");

  // A model alone is inspected too, but a script that has lost its second file still fails.
  const std::string inspected = shell.out;
  CHECK(shell({path}) == 2);
  CHECK(shell.out == inspected);
  CHECK_SAYS(shell.err, "only inspected");
  CHECK(shell({path, "--verify"}) == 2);
  CHECK_SAYS(shell.err, "--verify needs an output file");
  CHECK(files_in(shell.folder.path()).size() == 1);
}

TEST_CASE("-o names the output") {
  Shell shell;
  CHECK(shell({"-o", shell.result, shell.stacked}) == 0);
  const std::string written = read_file(shell.result);
  CHECK(shell({shell.stacked, shell.result}) == 0);
  CHECK(read_file(shell.result) == written);
  CHECK(shell({shell.stacked, shell.result, "-o", shell.report}) == 2);
  CHECK(shell({shell.stacked, "-o", shell.result, "-o", shell.report}) == 2);
  CHECK(shell({"inspect", shell.stacked, "-o", shell.report}) == 2);
  CHECK(shell({"-o", shell.result}) == 2);
}

TEST_CASE("a shape is read as people type it") {
  const auto shape_in = [](const std::string& text) {
    return parse_arguments({"in.onnx", "out.onnx", "--shape", "x=" + text}).options.shapes.at("x");
  };
  for (const char* text : {"5,2,3", "[5,2,3]", "[5, 2, 3]", "(5,2,3)", "5x2x3", "5 x 2 x 3", "torch.Size([5, 2, 3])"}) {
    CHECK_MESSAGE((shape_in(text) == ShapeOption{5, 2, 3}), std::string(text));
  }
  CHECK(shape_in("NxTx3") == ShapeOption{"N", "T", 3});
  CHECK(shape_in("['batch', 'max_length', 3]") == ShapeOption{"batch", "max_length", 3});
  CHECK(shape_in("max_length") == ShapeOption{"max_length"});
  CHECK(shape_in("(5,)") == ShapeOption{5});
  CHECK(shape_in("[]").empty());
  for (const char* text : {"[5,2,3", "5x", "5xx3", "5,?,3", "5,,3", "5 2 3"}) {
    CHECK_THROWS_AS(shape_in(text), UsageError);
  }
}

TEST_CASE("the report has its documented fields") {
  Shell shell;
  CHECK(shell({shell.saved(plain_layer("GRU", "clip = 3.0")), shell.result, "--expose-state", "--report",
               shell.report}) == 0);
  nlohmann::json expected = nlohmann::json::parse(R"({
    "nodes": [{"name": "Y", "op": "GRU", "location": "", "direction": "forward", "input_size": 3, "hidden_size": 4,
               "attributes": ["clip=3"], "constant_weights": true, "quantized": false, "outcome": "scan", "reason": "",
               "native_op": "", "merged": false, "calibration_gain_db": null, "steps": null}],
    "states": [{"node": "Y", "state": "h", "input": "Y_h_in", "output": "Y_h_out", "has_default": false,
                "shape": [1, "N", 4], "type": "float32"}],
    "warnings": [], "verification": null, "unsupported": {}, "stream": null, "freed": [], "approximations": [],
    "sequence": null, "model": null, "inputs": [], "outputs": [], "state_pairs": [], "branch_inputs": [], "time": null,
    "lacks": {}, "commands": [], "refusals": {}})");
  const Report report =
      unchecked(plain_layer("GRU", "clip = 3.0"), {.expose_state = std::vector<std::string>()}).report;
  expected["operators"] = report.operators;
  expected["hints"] = {report.hints.at(0)};
  CHECK(expected["operators"]["Clip"] == 3);
  expected["files"] = {{{"path", shell.result}, {"bytes", std::filesystem::file_size(shell.result)}}};
  CHECK(shell.read_report().dump() == expected.dump());
}

TEST_CASE("each built-in target is listed, and prints as a file that gives the same result") {
  Shell shell;
  CHECK(shell({"targets"}) == 0);
  CHECK_SAYS(shell.out, "opencv4      OpenCV 4.6.0, dnn; run on");
  CHECK_SAYS(shell.out, "nnapi        ONNX Runtime's NNAPI provider; read from");
  CHECK(shell({"targets", "opnevino"}) == 1);
  CHECK_SAYS(shell.err, "openvino");
  if (!has_runtime()) return;  // An older ONNX library lacks some of the names that they use.
  for (const auto& [name, text] : targets()) {
    CHECK(shell({"targets", name}) == 0);
    const std::string file = write_file(shell.folder.path() / "mine.json", shell.out);
    std::vector<std::string> results;
    for (const std::string& target : {name, file}) {
      CHECK_MESSAGE(shell({shell.stacked, shell.result, "--target", target, "--shape=features=3,2,8"}) == 0, shell.err);
      CHECK(shell.err == "");
      results.push_back(read_file(shell.result));
    }
    CHECK((results[0] == results[1]));
  }
}

TEST_CASE("an explicit form overrides the target's choice, even the default one") {
  Shell shell;
  CHECK(shell({shell.stacked, shell.result, "--target=openvino"}) == 0);
  CHECK_SAYS(shell.out, "stays: the target runs it");
  CHECK(shell({shell.stacked, shell.result, "--target=openvino", "--to=scan"}) == 0);
  CHECK_SAYS(shell.out, "-> Scan, merged");
  CHECK(shell({shell.stacked, shell.result, "--target=openvino", "--to=loop"}) == 0);
  CHECK_SAYS(shell.out, "-> 2 Loops");
}

TEST_CASE("names from a model stay text") {
  Shell shell;
  ModelProto model = plain_layer("GRU");
  model.mutable_graph()->mutable_node(0)->set_name("\x1b[2J\"gr\xff\xc3\xbc\n");
  CHECK(shell({shell.saved(model), shell.result, "--report", shell.report}) == 0);
  CHECK_SAYS(shell.out, "\\x1b[2J\"gr\\xff\xc3\xbc\\x0a  GRU");
  CHECK(shell.read_report()["nodes"][0]["name"] == "\x1b[2J\"gr\xef\xbf\xbd\xc3\xbc\n");
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
