// What each mix of flags implies, and which mixes are refused.

#include "src/pipeline/plan.hpp"

#include <sstream>

#include "src/cli/arguments.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

ModelProto model_at(int opset) {
  ModelProto model;
  model.add_opset_import()->set_version(opset);
  *model.mutable_graph()->add_input() = declare("x", {Type::float32, Sizes{1, 19, 12}});
  return model;
}

Plan plan_for(const std::string& flags, int model_opset = 17) {
  std::vector<std::string> words{"in.onnx", "out.onnx"};
  std::istringstream stream(flags);
  for (std::string word; stream >> word;) words.push_back(word);
  return make_plan(parse_arguments(words).options, model_at(model_opset));
}

/// Lists what the plan decides, and leaves out what a plain conversion has too.
std::string decisions_of(const Plan& plan) {
  std::vector<std::string> words{std::array{"scan", "unroll", "loop"}.at(static_cast<size_t>(plan.form))};
  const auto add_if = [&](bool holds, const char* word) {
    if (holds) words.emplace_back(word);
  };
  add_if(!plan.is_form_fixed, "or another form");
  add_if(plan.native == Native::unless_slower, "native unless slower");
  add_if(plan.native == Native::always, "native");
  add_if(plan.converts_loops, "Loops");
  add_if(plan.converts_scans, "Scans");
  add_if(plan.simplifies, "simplify");
  add_if(plan.int8 == Int8::products, "int8 products");
  add_if(plan.int8 == Int8::weights_only, "int8 weights");
  return fmt::format("{}, opset {}", fmt::join(words, ", "), plan.opset);
}

TEST_CASE("each mix of flags has its plan") {
  const std::vector<std::pair<std::string, std::string>> table{
      {"", "scan, opset 17"},
      {"--to scan", "scan, opset 17"},
      {"--loops", "scan, Loops, opset 17"},
      {"--simplify", "scan, simplify, opset 17"},
      {"--float", "scan, simplify, opset 17"},
      {"--outputs y", "scan, opset 17"},
      {"--set rate=8000", "scan, simplify, opset 17"},
      {"--dim T=3 --freeze-initializers", "scan, opset 17"},
      {"--opset 11", "scan, opset 11"},
      {"--to loop", "loop, Scans, opset 17"},
      {"--to unroll", "unroll, Scans, simplify, opset 17"},
      {"--to native", "scan, native, Loops, Scans, opset 17"},
      {"--to native --quantize int8", "scan, Loops, Scans, int8 products, opset 17"},
      {"--quantize int8", "scan, Scans, int8 products, opset 17"},
      {"--expose-state", "scan, Scans, opset 17"},
      {"--stream T", "scan, Loops, Scans, simplify, opset 17"},
      {"--sequence --state h=y", "scan, Loops, Scans, simplify, opset 17"},
      {"--state h=y", "scan, opset 17"},
      {"--target onnxruntime", "scan, or another form, native unless slower, Loops, Scans, simplify, opset 17"},
      {"--target onnxruntime --to scan", "scan, Loops, Scans, simplify, opset 17"},
      {"--target onnxruntime --to native", "scan, or another form, native, Loops, Scans, simplify, opset 17"},
      {"--target onnxruntime --opset 8",
       "loop, or another form, native unless slower, Loops, Scans, simplify, opset 8"},
      {"--target onnxruntime --quantize int8",
       "scan, or another form, Loops, Scans, simplify, int8 products, opset 17"},
      {"--target nnapi", "unroll, or another form, Loops, Scans, simplify, opset 17"},
      {"--target nnapi --quantize int8", "unroll, or another form, Loops, Scans, simplify, int8 weights, opset 17"}};
  for (const auto& row : table) {
    CAPTURE(row.first);
    CHECK(decisions_of(plan_for(row.first)) == row.second);
  }
}

TEST_CASE("steps are rolled if a flag needs them as a Scan, and under a target also for speed") {
  const std::vector<std::pair<std::string, Rolling>> table{{"", Rolling::never},
                                                           {"--simplify --loops --quantize int8", Rolling::never},
                                                           {"--shape x=N,19,12", Rolling::never},
                                                           {"--roll", Rolling::always},
                                                           {"--to native", Rolling::always},
                                                           {"--stream x=1", Rolling::always},
                                                           {"--shape x=1,T,12", Rolling::always},
                                                           {"--shape x=1,30,12", Rolling::always},
                                                           {"--target onnxruntime", Rolling::unless_slower},
                                                           {"--target onnxruntime --roll", Rolling::always},
                                                           {"--target onnxruntime --quantize int8", Rolling::always}};
  for (const auto& row : table) {
    CAPTURE(row.first);
    CHECK(plan_for(row.first).rolling == row.second);
  }
}

TEST_CASE("fixed integers unroll everything, at an opset that has their types") {
  if (!has_runtime()) return;
  CHECK(decisions_of(plan_for("--quantize w8a8 --samples x.npy", 9)) == "unroll, Loops, Scans, simplify, opset 13");
  CHECK(decisions_of(plan_for("--quantize w8a16 --samples x.npy")) == "unroll, Loops, Scans, simplify, opset 21");
  CHECK(decisions_of(plan_for("--quantize w8a8 --samples x.npy --target rknn", 21)) ==
        "unroll, Loops, Scans, simplify, opset 19");
  for (const auto& [flags, message] : std::vector<std::pair<std::string, std::string>>{
           {"--quantize w8a8", "--samples"},
           {"--quantize w8a8 --samples x.npy --to scan", "leave out --to"},
           {"--quantize w8a8 --samples x.npy --expose-state", "use --stream"},
           {"--quantize w8a16 --samples x.npy --opset 17", "takes opset 21"},
           {"--quantize w8a8 --samples x.npy --target onnx2torch", "leave out --quantize"}}) {
    CHECK_THROWS_WITH_AS(plan_for(flags), doctest::Contains(message.c_str()), InputError);
  }
}

TEST_CASE("a quantized result is judged by its SNR wherever there are samples and no tolerance replaces that") {
  if (!has_runtime()) return;
  CHECK(plan_for("--quantize int8 --verify").min_snr_db == std::nullopt);
  CHECK(plan_for("--quantize int8 --verify --samples x.npy").min_snr_db == 20);
  CHECK(plan_for("--quantize int8 --verify --samples x.npy --tolerance 1").min_snr_db == std::nullopt);
  CHECK(plan_for("--quantize w8a8 --samples x.npy --tolerance 1").min_snr_db == 20);
  CHECK_FALSE(plan_for("--quantize int8 --samples x.npy").verifies);
  CHECK(plan_for("--quantize int8 --samples x.npy --min-snr 30").verifies);
  CHECK_THROWS_WITH(plan_for("--quantize int8 --min-snr 30"), doctest::Contains("--min-snr needs"));
}

TEST_CASE("a Scan from before opset 9 is converted only by a form that must remove it") {
  CHECK(decisions_of(plan_for("--quantize int8", 8)) == "scan, int8 products, opset 8");
  CHECK(decisions_of(plan_for("--to loop", 8)) == "loop, Scans, opset 8");
}

TEST_CASE("flags that contradict each other are refused before the model is looked at") {
  const std::vector<std::pair<Options, std::string>> table{
      {{.expose_state = std::vector<std::string>(), .stream = {"T"}}, "leave out --expose-state"},
      {{.stream = {"T"}, .sequence = true}, "run --stream first"},
      {{.set = {{"h", "0"}}, .states = {{"h", "y"}}, .sequence = true}, "cannot be a state"},
      {{.opset = 6}, "--opset 6 is below 7"},
      {{.opset = 99}, "--opset 99 is past"},
      {{.tolerance = 0.1}, "need --verify"},
      {{.inputs = {{"x", "x.npy"}}}, "need --verify"},
      {{.samples = {{"x.npy"}}}, "--samples needs --verify or --quantize"},
      {{.verify = true, .tolerance = -1}, can_verify() ? "from 0 up" : "has no ONNX Runtime"},
      {{.quantize = Quantize::int8, .target = "onnx2torch"}, "cannot run 8-bit weights"},
      {{.target = "nonesuch"}, "there is no target"}};
  for (const auto& row : table) {
    CHECK_THROWS_WITH_AS(make_plan(row.first, model_at(17)), doctest::Contains(row.second.c_str()), InputError);
  }
}

TEST_CASE("the result gets the opset that was asked for, unless the conversion needs a later one") {
  struct Row {
    std::string flags;
    int input;
    int needed;
    int working;
    int result;
  };
  for (const Row& row : std::vector<Row>{{"", 13, 0, 13, 13},
                                         {"", 7, 9, 9, 9},
                                         {"--opset 17", 13, 0, 17, 17},
                                         {"--opset 10", 13, 0, 13, 10},
                                         {"--opset 8", 7, 9, 9, 9},
                                         {"--opset 8 --to unroll", 7, 9, 9, 8},
                                         {"--opset 9 --quantize int8", 9, 11, 11, 11},
                                         {"--opset 9 --stream T --to loop", 9, 11, 11, 9}}) {
    CAPTURE(row.flags);
    const Opsets opsets = settle_opsets(plan_for(row.flags, row.input), row.input, row.needed);
    CHECK(opsets.working == row.working);
    CHECK(opsets.result == row.result);
  }
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
