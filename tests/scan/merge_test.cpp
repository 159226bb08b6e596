#include <cmath>

#include "onnx_rewrite/system/temporary.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

struct Layers {
  std::string op = "GRU";
  int64_t hidden = 4;
  std::string batch = "1";
  std::string direction = "bidirectional";
  /// Of each layer: X, Z, or the output `Y0` of the first, which needs a hidden size of 3.
  std::vector<std::string> inputs{"X"};

  ModelProto model(int opset = 17) const {
    const int64_t directions = direction == "bidirectional" ? 2 : 1;
    const int64_t rows = hidden * std::map<std::string, int64_t>{{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}}.at(op);
    NamedTensors constants{{"second", int_list({1})}};
    std::vector<std::string> outputs;
    std::string nodes;
    for (size_t at = 0; at < inputs.size(); ++at) {
      const std::string number = std::to_string(at);
      outputs.push_back(
          fmt::format("float[T,{0},{1},{2}] Y{3}, float[{0},{1},{2}] h{3}", directions, batch, hidden, at));
      if (inputs[at] == "Y0") nodes += " below = Squeeze (Y0, second)";
      nodes += fmt::format(R"( Y{0}, h{0} = {1} <hidden_size = {2}, direction = "{3}"{4}> ({5}, W{0}, R{0}, B{0}))", at,
                           op, hidden, direction, op == "GRU" ? ", linear_before_reset = 1" : "",
                           inputs[at] == "Y0" ? "below" : inputs[at]);
      constants.emplace("W" + number, normal({directions, rows, 3}));
      constants.emplace("R" + number, normal({directions, rows, hidden}, 0.5 / std::sqrt(hidden)));
      constants.emplace("B" + number, normal({directions, 2 * rows}));
    }
    return model_of(fmt::format("g (float[T,{0},3] X, float[T,{0},3] Z) => ({1}) {{ {2} }}", batch,
                                fmt::join(outputs, ", "), nodes),
                    constants, opset);
  }

  NamedTensors feeds() const {
    const int64_t rows = batch == "N" ? 2 : std::stoi(batch);
    return {{"X", normal({5, rows, 3})}, {"Z", normal({5, rows, 3})}};
  }
  int scans(const Options& options = {}) const { return count(agreeing(model(), feeds(), options).model, "Scan"); }
};

TEST_CASE("two directions share a Scan, their weights are stored once, and a NaN stays on its side") {
  for (const char* op : {"RNN", "GRU", "LSTM"}) {
    for (const int opset : {9, 17}) {
      const Layers layers{.op = op, .hidden = 32, .batch = "N"};
      const ModelProto model = layers.model(opset);
      const Converted result = agreeing(model, layers.feeds());
      CHECK(count(result.model, "Scan") == 1);
      CHECK(result.report.nodes[0].merged);
      CHECK(result.model.ByteSizeLong() < model.ByteSizeLong() + 8000);
      if (!has_runtime()) continue;
      NamedTensors feeds = layers.feeds();
      feeds.insert_or_assign("X", concat({normal({4, 2, 3}), scalar(Type::float32, NAN).broadcast({1, 2, 3})}, 0));
      CHECK(all_finite(run(result.model, feeds).at("Y0").slice(0, 0, 4).slice(1, 0, 1)));
    }
  }
}

TEST_CASE("sibling layers share a Scan, up to eight") {
  CHECK(Layers{.inputs = {"X", "X"}}.scans() == 1);
  CHECK(Layers{.op = "LSTM", .direction = "reverse", .inputs = {"X", "X", "X"}}.scans() == 1);
  CHECK(Layers{.direction = "forward", .inputs = std::vector<std::string>(11, "X")}.scans() == 2);
}

TEST_CASE("layers stay apart if one feeds the other, or their lengths only have the same name") {
  CHECK(Layers{.hidden = 3, .direction = "forward", .inputs = {"X", "Y0"}}.scans() == 2);
  CHECK(count(checked(Layers{.direction = "forward", .inputs = {"X", "Z"}}.model()).model, "Scan") == 2);
}

TEST_CASE("Scans are merged only where that is faster") {
  CHECK(Layers{.hidden = 128}.scans() == 1);
  CHECK(Layers{.hidden = 128, .batch = "N"}.scans() == 2);
  CHECK(Layers{.hidden = 256}.scans() == 2);
  CHECK(Layers{.hidden = 32, .batch = "64"}.scans() == 2);
  CHECK(count(checked(Layers().model(), {.quantize = Quantize::int8}).model, "Scan") == 2);
}

TEST_CASE("Scans are not merged for a target that lacks what that takes") {
  const TemporaryFolder folder;
  const auto scans = [&](const std::string& avoid) {
    const std::string text = R"({"operators": ["*"], "avoid": {"GRU": ["X"])" + avoid + "}}";
    return Layers().scans({.target = write_file(folder.path() / "target.json", text).string()});
  };
  CHECK(scans("") == 1);
  CHECK(scans(R"(, "MatMul": ["rank 3 B"])") == 2);
}

TEST_CASE("merged layers are verified one by one, and keep their own states") {
  if (!has_runtime()) return;
  const ModelProto model = Layers{.direction = "forward", .inputs = {"X", "X"}}.model();
  CHECK(verified(model).layers.size() == 2);
  const Converted streamed = checked(model, {.verify = true, .stream = {"T"}});
  CHECK(count(streamed.model, "Scan") == 1);
  CHECK(streamed.report.states.size() == 2);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
