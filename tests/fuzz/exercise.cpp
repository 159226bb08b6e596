#include "tests/fuzz/exercise.hpp"

#include <onnx/defs/parser.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <sstream>

#include "onnx_rewrite/file/load.hpp"
#include "onnx_rewrite/system/temporary.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"
#include "scanify/scanify.hpp"
#include "src/cli/arguments.hpp"
#include "src/report/inspection_text.hpp"
#include "src/report/text.hpp"
#include "src/runtime/samples.hpp"

namespace scanify {
namespace {

Bytes model_with_weights(const std::string& graph, const std::map<std::string, Shape>& weights) {
  ModelProto model;
  const std::string text = R"(<ir_version: 8, opset_import: ["" : 17]>)" + graph;
  if (const auto status = onnx::OnnxParser::Parse(model, text.c_str()); !status.IsOK()) {
    throw std::logic_error(status.ErrorMessage());
  }
  for (const auto& [name, shape] : weights) {
    std::vector<double> values(element_count(shape).value_or(0));
    std::ranges::generate(values, [at = 0.0]() mutable { return std::sin(std::pow(++at, 2)) / 2; });
    (*model.mutable_graph()->add_initializer() = to_proto(real_tensor(Type::float32, values, shape))).set_name(name);
  }
  return {model.SerializeAsString()};
}

const Bytes& model_of_many_operators() {
  static const Bytes model = model_with_weights(
      R"(g (float[1,3,3] X) => (float[3,1] Y)
        <int64[6] before = {0, 0, 1, 0, 0, 0}, int64[1] one = {1}, int64[2] matrix = {3, 4}, int64[1] back = {-1},
         int64[1] far = {-9}, float low = {-0.5}, float high = {0.75}, int64[2] picks = {1, 0}> {
        padded = Pad (X, before) conv = Conv (padded, K) wide = ConvTranspose <pads = [0, 1]> (conv, K)
        pooled = AveragePool <kernel_shape = [2], auto_pad = "SAME_UPPER"> (wide) soft = LeakyRelu (pooled)
        steps = Transpose <perm = [2, 0, 1]> (soft)
        both = GRU <hidden_size = 2, direction = "bidirectional", clip = 3.0> (steps, W, R) flat = Reshape (both, matrix)
        normal = LayerNormalization (flat, G) reversed = Slice (normal, back, far, one, back)
        dense = Gemm <transB = 1> (reversed, D, G) left, right = Split <axis = 1> (dense) picked = Gather <axis = 1> (left, picks)
        clipped = Clip (right, low, high) difference = Sub (picked, clipped) shares = Softmax <axis = 0> (difference)
        Y = ReduceMean <axes = [1]> (shares) })",
      {{"K", {3, 3, 2}}, {"W", {2, 6, 3}}, {"R", {2, 6, 2}}, {"G", {4}}, {"D", {4, 4}}});
  return model;
}

const Bytes& model_of_many_inputs() {
  static const Bytes model = model_with_weights(
      R"(g (float[T,N,3] X, bool flag, int64[K] picks, uint8[2,2] bytes, uint64 count, float16[A,B] halves, double[3] gains)
        => (float[T,1,N,K] Y, float[2,2] Z, float[A,B] H) <int64[2] square = {2, 2}> {
        narrow = Cast <to = 1> (gains) x = Mul (X, narrow) y = GRU <hidden_size = 2> (x, W, R) Y = Gather <axis = 3> (y, picks)
        wide = Cast <to = 1> (bytes) number = Cast <to = 1> (count) H = Cast <to = 1> (halves)
        Z = If (flag) <then_branch = t () => (float[2,2] sum) { sum = Add (wide, number) },
                       else_branch = e () => (float[2,2] same) { same = Expand (number, square) }> })",
      {{"W", {1, 6, 3}}, {"R", {1, 6, 2}}});
  return model;
}

std::filesystem::path scratch_file(const std::string& bytes) {
  static const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "input_0.pb";  // So that the folder is a sample too.
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

void require_no_internal_fault(const scanify::Error& error) {
  if (std::string_view(error.what()).starts_with("this is a fault")) throw std::logic_error(error.what());
}

/// Returns whether it was converted.
bool converts(Source source, const Options& options) {
  try {
    const Report report = convert(std::move(source), options).report;
    std::ostringstream text(to_json(report));
    print_summary(report, text);
    return true;
  } catch (const scanify::Error& error) {
    require_no_internal_fault(error);
    return false;
  }
}

/// Such a size is allowed, and unrolling it takes longer under the sanitizers than a hang is given.
bool is_slow_size(int64_t size) { return 100 < size && size < 1'000'000'000; }

}  // namespace

void exercise_model(const std::string& bytes) {
  static const std::vector<Options> forms = {
      {},
      {.opset = 17, .loops = true, .quantize = Quantize::int8, .freeze_initializers = true},
      {.expose_state = std::vector<std::string>()},
      {.to = Form::unroll, .loops = true},
      {.to = Form::unroll, .loops = true, .dims = {{"T", 2}}},
      {.to = Form::loop, .opset = 9, .loops = true, .simplify = true},
      {.shapes = {{"X", {2, 2, 3}}}, .set = {{"X", "1"}}},
      {.target = "opencv4"},
      {.target = "tract"},
      {.target = "onnxruntime"},
      {.quantize = Quantize::int8, .dims = {{"T", 2}}, .target = "nnapi"},
      // It rewrites the floats, and then fails on the samples.
      {.quantize = Quantize::w8a8, .dims = {{"T", 2}}, .target = "nnapi", .samples = {{"none.npy"}}},
      {.target = "webgl"},
      {.outputs = {"Y"}, .float32 = true},
      {.to = Form::native},
      {.roll = true},
      {.shapes = {{"X", {"T", "N", 3}}}},
      {.stream = {"T"}},
      {.stream = {"X=0"}},
      {.stream = {"T"}, .states = {{"s", "s_next"}}},
      {.sequence = true},
      {.states = {{"h", "h_next"}}, .sequence = true},
      {.target = "onnxruntime", .states = {{"line", "line_next"}}, .sequence = true},
      {.target = "onnxruntime", .states = {{"s", "s_next"}}, .sequence = true}};
  for (const Options& options : forms) converts(Bytes{bytes}, options);
  try {
    std::ostringstream text;
    print_inspection(inspect(Bytes{bytes}), "in.onnx", std::nullopt, text);
  } catch (const scanify::Error& error) {
    require_no_internal_fault(error);
  }
}

void exercise_target(const std::string& text) {
  const std::string file = scratch_file(text);
  if (converts(model_of_many_operators(), {.target = file})) {
    converts(model_of_many_operators(), {.quantize = Quantize::int8, .target = file});
  }
}

void exercise_flags(const std::string& line) {
  std::istringstream words(line);
  Arguments arguments;
  try {
    arguments = parse_arguments({std::istream_iterator<std::string>(words), {}});
  } catch (const UsageError&) {
    return;
  }
  Options& options = arguments.options;
  // A fuzzed path must not be read or written.
  const bool names_a_path = options.save_samples || !options.inputs.empty() || !options.samples.empty() ||
                            (options.target && !targets().contains(*options.target));
  const bool is_slow = std::ranges::any_of(options.dims, [](const auto& dim) { return is_slow_size(dim.second); }) ||
                       std::ranges::any_of(options.shapes, [](const auto& shape) {
                         return std::ranges::any_of(shape.second, [](const auto& size) {
                           return std::holds_alternative<int64_t>(size) && is_slow_size(std::get<int64_t>(size));
                         });
                       });
  if (arguments.command != Command::convert || names_a_path || is_slow) return;
  options.verify = false;
  const auto file = std::filesystem::path(SCANIFY_ROOT) / "test_models" / arguments.files[0].filename();
  std::error_code no_such_file;
  converts(std::filesystem::is_regular_file(file, no_such_file) ? Source(file) : model_of_many_inputs(), options);
}

void exercise_samples(const std::string& bytes) {
  static const ModelProfile profile = profile_of(parse_model(model_of_many_inputs().data));
  const auto fit = [](const std::vector<SampleSource>& samples) {
    try {
      return Samples({.samples = samples}, InputChecker(profile, profile, {})).count() > 0;
    } catch (const InputError&) {
      return false;
    }
  };
  const std::filesystem::path file = scratch_file(bytes);
  fit({{file.parent_path()}});
  fit({{file}});
  for (const Input& input : profile.inputs) {
    const std::vector<SampleSource> samples{{file, input.name}};
    // The layer reads no other input, and running a model is slow.
    if (!fit(samples) || input.name != "X") continue;
    Options options{.quantize = Quantize::int8, .verify = true, .samples = samples};
    if (bytes.back() % 2 == 0) options.expose_state.emplace();
    converts(model_of_many_inputs(), options);
  }
}

}  // namespace scanify
