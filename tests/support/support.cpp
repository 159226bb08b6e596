#include "tests/support/support.hpp"

#include <onnx/checker.h>
#include <onnx/defs/parser.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>

#include "onnx_rewrite/analysis/check.hpp"
#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/file/load.hpp"
#include "onnx_rewrite/file/save.hpp"
#include "onnx_rewrite/system/temporary.hpp"

namespace scanify {
namespace {

/// The parser of ONNX 1.12 cannot leave an operand out.
void clear_absent_operands(Nodes& nodes) {
  for (NodeProto& node : nodes) rename_values(node, {{"_", ""}});
}

/// The first few models of each test are where the fuzzer starts from, since together they reach every pass.
void keep_for_the_fuzzer(const ModelProto& model) {
  constexpr int kModelsPerTest = 3;
  constexpr size_t kMaxBytes = 20'000;
  static std::map<std::string, int> counts;
  const char* folder = std::getenv("SCANIFY_FUZZ_SEEDS");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  if (folder == nullptr || model.ByteSizeLong() > kMaxBytes) return;
  if (++counts[doctest::getContextOptions()->currentTest->m_name] > kModelsPerTest) return;
  const std::string bytes = model.SerializeAsString();
  write_file(fmt::format("{}/{:x}.onnx", folder, std::hash<std::string>()(bytes)), bytes);
}

}  // namespace

ModelProto model_of(const std::string& graph, const NamedTensors& constants, int opset) {
  const std::string text = fmt::format("<ir_version: 8, opset_import: [\"\" : {}]> {}", opset, graph);
  ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, text.c_str());
  // An INFO here would crash doctest if this runs inside another one, as it does to describe a case that has failed.
  if (!status.IsOK()) FAIL(status.ErrorMessage());
  clear_absent_operands(*model.mutable_graph()->mutable_node());
  for (FunctionProto& function : *model.mutable_functions()) clear_absent_operands(*function.mutable_node());
  std::set<std::string> domains{""};
  for_each_node(model.graph().node(), [&](const NodeProto& node) {
    if (!domains.insert(node.domain()).second) return;
    auto& import = *model.add_opset_import();
    import.set_domain(node.domain());
    import.set_version(1);
  });
  add_initializers(model, constants);
  return model;
}

void add_initializers(ModelProto& model, const NamedTensors& constants) {
  for (const auto& [name, tensor] : constants) {
    (*model.mutable_graph()->add_initializer() = to_proto(tensor)).set_name(name);
  }
}

std::string with_lists_named(std::string text, NamedTensors& constants) {
  for (size_t open = 0; (open = text.find('{', open)) != std::string::npos; ++open) {
    if (text[open + 1] == ' ' || text[open + 1] == '\n') continue;  // A subgraph.
    const size_t length = text.find('}', open) - open + 1;
    const bool is_scalar = text[open + 1] == '=';
    std::istringstream items(text.substr(open + (is_scalar ? 2 : 1), length - (is_scalar ? 3 : 2)));
    Ints numbers;
    for (std::string item; std::getline(items, item, ',');) numbers.push_back(std::stoll(item));
    const std::string name = fmt::format("list{}", constants.size());
    constants.emplace(name, is_scalar ? int64(numbers.at(0)) : int_list(numbers));
    text.replace(open, length, name);
  }
  return text;
}

ModelProto short_model(const std::string& text, NamedTensors constants, int opset) {
  const std::string graph = "g " + with_lists_named(text, constants);
  return edited(model_of(graph, constants, opset), [](Editor& editor) {
    Scope scope(editor);
    for (ValueInfoProto& output : *editor.graph().mutable_output()) {
      const int64_t rank = scope.fact(output.name()).rank();
      if (rank >= 0) output = declare(output.name(), {declared_fact(output).type, Sizes(rank)});
    }
  });
}

NamedTensors weights(const std::string& op, int64_t input, int64_t hidden, NamedTensors others) {
  const int64_t rows = hidden * std::map<std::string, int64_t>{{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}}.at(op);
  others.emplace("W", normal({1, rows, input}, 1 / std::sqrt(input)));
  others.emplace("R", normal({1, rows, hidden}, 1 / std::sqrt(hidden)));
  others.emplace("B", normal({1, 2 * rows}));
  return others;
}

ModelProto plain_layer(const std::string& op, const std::string& attributes, int opset) {
  return model_of(
      fmt::format("g (float[T,N,3] X) => (float[T,1,N,4] Y) {{ Y = {} <hidden_size = 4{}{}> (X, W, R, B) }}", op,
                  attributes.empty() ? "" : ", ", attributes),
      weights(op, 3, 4), opset);
}

Converted unchecked(const ModelProto& model, const Options& options) {
  keep_for_the_fuzzer(model);
  const Conversion conversion = convert(bytes_of(model), options);
  Converted result{.report = conversion.report};
  REQUIRE(result.model.ParseFromString(conversion.model.data));
  return result;
}

Converted checked(const ModelProto& model, const Options& options) {
  Converted result = unchecked(model, options);
  if (too_new(model)) {
    CHECK_SAYS(result.warnings(), "could not be checked");
    return result;
  }
  ModelProto inferred = result.model;
  CHECK_NOTHROW(onnx::checker::check_model(inferred));
  CHECK_NOTHROW(onnx::shape_inference::InferShapes(inferred, onnx::OpSchemaRegistry::Instance(),
                                                   onnx::ShapeInferenceOptions(true, 1)));
  return result;
}

Converted agreeing(const ModelProto& model, const NamedTensors& feeds, const Options& options, double tolerance) {
  Converted result = checked(model, options);
  check_close(run(result.model, feeds), run(model, feeds), tolerance);
  return result;
}

std::string refusal(Source source, const Options& options) {
  try {
    convert(std::move(source), options);
  } catch (const scanify::Error& error) {
    return error.what();
  }
  FAIL("it was converted");
  return "";
}

ModelProto edited(const ModelProto& model, const std::function<void(Editor&)>& edit) {
  Model working = parse_model(model.SerializeAsString());
  Editor editor(working);
  edit(editor);
  editor.finish();
  CHECK(checker_fault(editor).value_or("") == "");
  ModelProto result;
  REQUIRE(result.ParseFromString(serialize_model(working).value_or("")));
  return result;
}

NamedLists run_lists(const ModelProto& model, const NamedTensors& feeds, Optimization optimization) {
  if (!has_runtime()) return {};
  const TemporaryFolder folder;
  return Runtime(write_file(folder.path() / "model.onnx", model.SerializeAsString()), optimization).run(feeds);
}

Verification verified(const ModelProto& model, Options options) {
  options.verify = true;
  return unchecked(model, options).report.verification.value_or(Verification());
}

double difference(const Tensor& actual, const Tensor& expected) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) return INFINITY;
  const std::vector<double> got = to_reals(actual);
  const std::vector<double> wanted = to_reals(expected);
  double magnitude = 1;
  double largest = 0;
  for (size_t at = 0; at < got.size(); ++at) {
    if (!std::isfinite(got[at] - wanted[at])) return INFINITY;
    magnitude = std::max(magnitude, std::abs(wanted[at]));
    largest = std::max(largest, std::abs(got[at] - wanted[at]));
  }
  return largest / magnitude;
}

SignalAndNoise& SignalAndNoise::add(const Tensor& actual, const Tensor& expected) {
  REQUIRE(actual.shape() == expected.shape());
  const std::vector<double> got = to_reals(actual);
  const std::vector<double> wanted = to_reals(expected);
  for (size_t at = 0; at < got.size(); ++at) {
    signal += wanted[at] * wanted[at];
    noise += (got[at] - wanted[at]) * (got[at] - wanted[at]);
  }
  return *this;
}

double SignalAndNoise::decibels() const { return 10 * std::log10(signal / noise); }

void check_close(const NamedTensors& actual, const NamedTensors& expected, double tolerance) {
  if (!has_runtime()) return;
  REQUIRE_FALSE(expected.empty());
  for (const auto& output : expected) {
    INFO("output ", output.first);
    REQUIRE(actual.contains(output.first));
    CHECK(difference(actual.at(output.first), output.second) <= tolerance);
  }
}

int count(const GraphProto& graph, const std::string& op) {
  int found = 0;
  for_each_node(graph.node(), [&](const NodeProto& node) { found += node.op_type() == op ? 1 : 0; });
  return found;
}

const NodeProto& first(const ModelProto& model, std::string_view op) {
  const auto found = std::ranges::find(model.graph().node(), op, &NodeProto::op_type);
  REQUIRE((found != model.graph().node().end()));
  return *found;
}

std::string op_types(const GraphProto& graph) {
  std::vector<std::string> types;
  for (const NodeProto& node : graph.node()) types.push_back(node.op_type());
  return fmt::to_string(fmt::join(types, " "));
}

std::vector<std::string> names_of(const Repeated<ValueInfoProto>& infos) {
  std::vector<std::string> names;
  for (const ValueInfoProto& info : infos) names.push_back(info.name());
  return names;
}

std::string read_file(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

std::filesystem::path write_file(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::filesystem::path write_tensor(const std::filesystem::path& path, const Tensor& tensor, const std::string& name) {
  TensorProto proto = to_proto(tensor);
  proto.set_name(name);
  return write_file(path, proto.SerializeAsString());
}

SampleSource write_samples(const std::filesystem::path& folder, const std::vector<NamedTensors>& samples) {
  for (size_t number = 0; number < samples.size(); ++number) {
    const std::filesystem::path set = folder / fmt::format("test_data_set_{}", number);
    std::filesystem::create_directories(set);
    int place = 0;
    for (const auto& [name, tensor] : samples[number]) {
      write_tensor(set / fmt::format("input_{}.pb", place++), tensor, name);
    }
  }
  return {folder};
}

std::vector<std::string> files_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

}  // namespace scanify
