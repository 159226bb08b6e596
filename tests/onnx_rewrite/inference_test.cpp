// Holds what is inferred against what ONNX Runtime's kernels return.

#include <onnx/shape_inference/implementation.h>

#include <algorithm>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/file/load.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

namespace fs = std::filesystem;

/// How many outputs were checked, and what was known of them.
struct Coverage {
  int outputs = 0;
  int sized = 0;
  int disputed = 0;
};

bool agrees(const Fact& fact, const Tensor& tensor) {
  if ((fact.type != Type::unknown && fact.type != tensor.type()) || !fact.allows(sizes_of(tensor.shape()))) {
    return false;
  }
  const auto is_right = [](const Size& inferred, int64_t value) { return !is_known(inferred) || inferred == value; };
  return !fact.content || std::ranges::equal(*fact.content, to_ints(tensor), is_right);
}

ModelProto without_declared_outputs(ModelProto model) {
  for (ValueInfoProto& output : *model.mutable_graph()->mutable_output()) {
    if (output.type().has_tensor_type()) output.mutable_type()->mutable_tensor_type()->clear_shape();
  }
  return model;
}

/// Nothing if ONNX Runtime refuses the model.
NamedLists kernel_outputs(const ModelProto& model, const NamedTensors& feeds) {
  try {
    return run_lists(model, feeds, Optimization::none);
  } catch (const InputError&) {
    return {};
  }
}

void check_inference(const ModelProto& proto, const NamedLists& outputs, Coverage& coverage) {
  Model model = parse_model(proto.SerializeAsString());
  Editor editor(model);
  Scope scope(editor);
  ModelProto by_onnx = proto;
  onnx::shape_inference::InferShapes(by_onnx);
  for (const ValueInfoProto& output : by_onnx.graph().output()) {
    if (!outputs.contains(output.name())) continue;
    const Fact fact = scope.fact(output.name());
    // Texts and types such as float8 do not come back as they are.
    if (const Type type = (fact.item ? *fact.item : fact).type; type != Type::unknown && !is_computable(type)) continue;
    const std::optional<Tensor> folded = scope.constant(output.name());
    for (const Tensor& tensor : outputs.at(output.name())) {
      INFO(output.name(), " has the shape ", shape_text(tensor.shape()));
      CHECK(agrees(fact.item ? *fact.item : fact, tensor));
      CHECK((!folded || folded->bytes() == tensor.bytes()));
      // The optimizer goes by ONNX's sizes, so we must know where those are wrong.
      CHECK((fact.runtimes_disagree || declared_fact(output).allows(sizes_of(tensor.shape()))));
    }
    ++coverage.outputs;
    coverage.sized += fact.shape && all_known(*fact.shape) ? 1 : 0;
    coverage.disputed += fact.runtimes_disagree ? 1 : 0;
  }
}

/// Nothing unless all of the case's inputs are tensors.
std::optional<ModelProto> with_constant_inputs(ModelProto model, const fs::path& data) {
  GraphProto& graph = *model.mutable_graph();
  for (int at = 0; at < graph.input_size(); ++at) {
    if (!graph.input(at).type().has_tensor_type()) return std::nullopt;
    TensorProto& tensor = *graph.add_initializer();
    REQUIRE(tensor.ParseFromString(read_file(data / fmt::format("input_{}.pb", at))));
    tensor.set_name(graph.input(at).name());
  }
  graph.clear_input();
  model.set_ir_version(std::max<int64_t>(model.ir_version(), 4));
  return model;
}

TEST_CASE("inference holds on ONNX's own cases for every operator") {
  if (!has_runtime() || !is_available(fs::exists(SCANIFY_NODE_CASES))) return;
  Coverage coverage;
  for (const fs::path& folder : fs::directory_iterator(SCANIFY_NODE_CASES)) {
    INFO(folder.filename());
    ModelProto stored;
    if (!stored.ParseFromString(read_file(folder / "model.onnx"))) continue;
    const ModelProto model = without_declared_outputs(stored);
    const std::optional<ModelProto> closed = with_constant_inputs(model, folder / "test_data_set_0");
    if (!closed) continue;
    const NamedLists outputs = kernel_outputs(*closed, {});
    if (outputs.empty()) continue;
    check_inference(model, outputs, coverage);
    check_inference(*closed, outputs, coverage);
  }
  CHECK(coverage.sized > 2000);
}

/// One node over X, with its constants.
struct Drawn {
  std::string node;
  Shape shape = {1, 2, between(1, 12)};
  NamedTensors constants;
  int opset = 17;
};

std::string list_of(int count, int64_t low, int64_t high) {
  Ints values(count);
  std::ranges::generate(values, [&] { return between(low, high); });
  return fmt::format("[{}]", fmt::join(values, ", "));
}

std::string window(bool dilates) {
  const std::string padding =
      chance(0.5) ? "pads = " + list_of(2, 0, 2)
                  : fmt::format("auto_pad = \"{}\"", one_of<std::string>({"SAME_UPPER", "SAME_LOWER", "VALID"}));
  return fmt::format("{}, strides = {}{}", padding, list_of(1, 1, 4),
                     dilates ? ", dilations = " + list_of(1, 1, 3) : "");
}

Drawn pool() {
  const auto op = one_of<std::string>({"MaxPool", "AveragePool", "LpPool"});
  const int opset = one_of<int>({11, 19, 22});
  const bool is_whole = op == "MaxPool" || opset > 11;
  return {.node = fmt::format("{} <kernel_shape = {}, {}{}> (X)", op, list_of(1, 1, 4), window(is_whole),
                              is_whole || op == "AveragePool" ? fmt::format(", ceil_mode = {}", between(0, 1)) : ""),
          .opset = opset};
}

Drawn convolution() {
  const auto extra = one_of<std::string>({"", ", output_padding = [1]", ", output_shape = " + list_of(1, 1, 20)});
  return {.node = chance(0.3) ? fmt::format("Conv <{}> (X, k)", window(true))
                              : fmt::format("ConvTranspose <{}{}> (X, k)", window(true), extra),
          .constants = {{"k", normal({2, 2, between(1, 4)})}},
          .opset = one_of<int>({9, 17, 22})};
}

Drawn resize() {
  const Tensor scales = real_tensor(Type::float32, {1, 1, static_cast<double>(between(1, 30)) / 10}, {3});
  const NamedTensors constants{{"k", scales},
                               {"roi", real_tensor(Type::float32, {0, 0, 0.2, 1, 1, 0.7}, {6})},
                               {"sizes", int_list({between(1, 9), between(1, 9)})}};
  auto drawn =
      one_of<Drawn>({{.node = "Upsample (X, k)", .opset = 9},
                     {.node = "Resize (X, k)", .opset = 10},
                     {.node = "Resize (X, _, k)"},
                     {.node = R"(Resize <coordinate_transformation_mode = "tf_crop_and_resize"> (X, roi, k))"},
                     {.node = fmt::format("Resize <axes = [1, 2], keep_aspect_ratio_policy = \"{}\"> (X, _, _, sizes)",
                                          one_of<std::string>({"not_larger", "not_smaller"})),
                      .opset = 19}});
  drawn.constants = constants;
  return drawn;
}

Drawn transform() {
  const auto sides = one_of<std::string>({"", "<onesided = 0>", "<onesided = 1>"});
  const int64_t size = between(2, 7);
  return {.node = one_of<std::string>({fmt::format("STFT {} (X, hop, window)", sides),
                                       fmt::format("STFT {} (X, hop, _, size)", sides),
                                       fmt::format("DFT {} (X)", sides), fmt::format("DFT {} (X, size)", sides)}),
          .shape = {1, between(8, 20), 1},
          .constants = {{"hop", int64(between(1, 5))}, {"window", normal({size})}, {"size", int64(size)}}};
}

Drawn einsum() {
  const auto size = [] { return one_of<int64_t>({1, 3}); };
  return {.node = fmt::format(
              "Einsum <equation = \"{}\"> (X, k)",
              one_of<std::string>({"abc,abc->abc", "abc,acd->abd", "...a,...a->...a", "a...,a...", "abc,cba->ca"})),
          .shape = {size(), size(), size()},
          .constants = {{"k", normal({size(), size(), size()})}}};
}

Drawn indexing() {
  const auto bound = [] {
    return int_list({chance(0.3) ? one_of<int64_t>({INT64_MIN, INT32_MAX, INT64_MAX}) : between(-14, 14)});
  };
  const auto tenths = [](int64_t low, int64_t high) {
    return scalar(Type::float32, static_cast<double>(between(low, high)) / 10);
  };
  return {.node = one_of<std::string>(
              {"Slice (X, start, end, last, step)", "Squeeze (X, none)", "Range (low, high, stride)"}),
          .constants = {{"start", bound()},
                        {"end", bound()},
                        {"last", int_list({-1})},
                        {"step", int_list({one_of<int64_t>({-3, -1, 1, 2})})},
                        {"none", int_list({})},
                        {"low", tenths(0, 5)},
                        {"high", tenths(0, 30)},
                        {"stride", tenths(1, 3)}}};
}

TEST_CASE("inference holds on random attributes") {
  if (!has_runtime()) return;
  for (const auto draw : {pool, convolution, resize, transform, einsum, indexing}) {
    Coverage coverage;
    for (int round = 0; round < cases(250); ++round) {
      const Drawn drawn = draw();
      const std::string text =
          fmt::format("g (float[{}] X) => (float[] Y) {{ Y = {} }}", fmt::join(drawn.shape, ", "), drawn.node);
      INFO(text, " at opset ", drawn.opset);
      const ModelProto model = model_of(text, drawn.constants, drawn.opset);
      check_inference(model, kernel_outputs(model, {{"X", normal(drawn.shape)}}), coverage);
    }
    CHECK(coverage.sized > cases(50));
  }
}

TEST_CASE("a length is seen through operators that ONNX infers nothing for") {
  const std::string function = R"(<domain: "local", opset_import: ["" : 17]> Act (a) => (b) { b = Relu (a) })";
  for (const auto& [nodes, opset] :
       std::map<std::string, int>{{"x = local.Act (X)", 17},
                                  {"a = GreaterOrEqual (X, k) x = Where (a, X, k)", 13},
                                  {"a = LessOrEqual (X, k) x = Where (a, X, k)", 13},
                                  {"x = MeanVarianceNormalization <axes = [0]> (X)", 17},
                                  {"x = GroupNormalization <num_groups = 1> (X, pair, pair)", 21},
                                  {"a = SequenceConstruct (X, X) x = SequenceAt (a, zero)", 17}}) {
    if (opset > newest_opset()) continue;
    const ModelProto model = model_of(
        fmt::format("g (float[5,2,3] X) => (float[5,1,2,4] Y) {{{} Y = GRU <hidden_size = 4> (x, W, R, B) }}{}", nodes,
                    opset == 17 ? function : ""),
        weights("GRU", 3, 4, {{"k", normal({3})}, {"pair", normal({2})}, {"zero", int64(0)}}), opset);
    const NamedTensors feeds{{"X", normal({5, 2, 3})}};
    check_close(run(unchecked(model, {.to = Form::unroll}).model, feeds), run(model, feeds));
  }
}

TEST_CASE("a Constant has a shape whatever its form") {
  ModelProto proto = model_of("g () => (float[] sparse, float[] packed) { sparse = Constant () packed = Constant () }");
  AttributeProto& sparse = *proto.mutable_graph()->mutable_node(0)->add_attribute();
  sparse.set_name("sparse_value");
  sparse.set_type(AttributeProto::SPARSE_TENSOR);
  *sparse.mutable_sparse_tensor()->mutable_values() = to_proto(normal({1}));
  *sparse.mutable_sparse_tensor()->mutable_indices() = to_proto(int_list({4}));
  sparse.mutable_sparse_tensor()->add_dims(6);
  AttributeProto& packed = *proto.mutable_graph()->mutable_node(1)->add_attribute();
  packed.set_name("value");
  packed.set_type(AttributeProto::TENSOR);
  constexpr int kInt4 = 22;
  packed.mutable_t()->set_data_type(kInt4);
  packed.mutable_t()->add_dims(6);
  packed.mutable_t()->set_raw_data("abc");

  Model model = parse_model(proto.SerializeAsString());
  Editor editor(model);
  Scope scope(editor);
  for (const char* name : {"sparse", "packed"}) CHECK(scope.fact(name).shape == Sizes{6});
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
