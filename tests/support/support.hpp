#pragma once

#include <doctest/doctest.h>

#include <random>

#include "onnx_rewrite/editor.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/model.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"
#include "scanify/scanify.hpp"
#include "src/runtime/runtime.hpp"

#define CHECK_SAYS(text, part) \
  CHECK(doctest::String(std::string(text).c_str()) == doctest::Contains(std::string(part).c_str()))

namespace scanify {

/// Returns `is_there`. If something is not, a test that passes is reported as skipped.
bool is_available(bool is_there);
inline bool has_runtime() { return is_available(can_verify()); }

// Random values. The generator starts from the same seed in each test case.

std::mt19937& generator();
/// How many random cases a sweep draws. The sanitizers slow each case fivefold, and get a fifth of them.
int cases(int count);
bool chance(double probability);
int64_t between(int64_t low, int64_t high);
template <class Item>
Item one_of(const std::vector<Item>& items) {
  return items[between(0, std::ssize(items) - 1)];
}
Tensor normal(const Shape& shape, double scale = 0.5, Type type = Type::float32);

// Making models.

/// From ONNX's text form of a graph, and of any functions after it. An operand "_" is absent.
ModelProto model_of(const std::string& graph, const NamedTensors& constants = {}, int opset = 17);
/// Gives each list of numbers in the text, written as {0, -2}, and each scalar, written as {=2}, a name and a constant.
std::string with_lists_named(std::string text, NamedTensors& constants);
/// Takes such a text from the inputs on. The outputs need only a type, and get the ranks that inference finds.
ModelProto short_model(const std::string& text, NamedTensors constants = {}, int opset = 17);
void add_initializers(ModelProto& model, const NamedTensors& constants);
/// W, R and B for a forward layer, with the other tensors.
NamedTensors weights(const std::string& op, int64_t input, int64_t hidden, NamedTensors others = {});
/// A forward layer from X [T, N, 3] to Y [T, 1, N, 4].
ModelProto plain_layer(const std::string& op, const std::string& attributes = "", int opset = 17);
inline Tensor int64(int64_t value) { return int_tensor({value}, {}); }
inline Tensor int32s(const Ints& values) { return cast(int_list(values), Type::int32); }

// Converting them.

struct Converted {
  ModelProto model;
  Report report;

  std::string warnings() const { return fmt::to_string(fmt::join(report.warnings, "\n")); }
};

inline Bytes bytes_of(const ModelProto& model) { return {model.SerializeAsString()}; }
Converted unchecked(const ModelProto& model, const Options& options = {});
/// The result must pass ONNX's full check, or say that it is newer than the library.
Converted checked(const ModelProto& model, const Options& options = {});
/// It must also give the original's outputs in ONNX Runtime.
Converted agreeing(const ModelProto& model, const NamedTensors& feeds, const Options& options = {},
                   double tolerance = 1e-5);
/// The message of a conversion that must fail.
std::string refusal(Source source, const Options& options = {});
inline std::string refusal(const ModelProto& model, const Options& options = {}) {
  return refusal(bytes_of(model), options);
}

/// The model after `edit` has changed it directly. It must pass ONNX's checker.
ModelProto edited(const ModelProto& model, const std::function<void(Editor&)>& edit);

// Looking at the results.

/// Nothing without ONNX Runtime.
NamedLists run_lists(const ModelProto& model, const NamedTensors& feeds, Optimization optimization);
inline NamedTensors run(const ModelProto& model, const NamedTensors& feeds) {
  return tensors_in(run_lists(model, feeds, Optimization::all));
}
inline Verification compared(const ModelProto& expected, const ModelProto& actual, const CompareOptions& options = {}) {
  return compare(bytes_of(expected), bytes_of(actual), options);
}
/// What `--verify` finds.
Verification verified(const ModelProto& model, Options options = {});
/// The largest difference, as a share of the largest expected magnitude or of 1. Infinite for another shape or type.
double difference(const Tensor& actual, const Tensor& expected);
/// Sums the squares of values and of their errors.
struct SignalAndNoise {
  SignalAndNoise& add(const Tensor& actual, const Tensor& expected);
  double decibels() const;

  double signal = 0;
  double noise = 0;
};
/// `actual` may hold more tensors.
void check_close(const NamedTensors& actual, const NamedTensors& expected, double tolerance = 1e-5);
/// At any depth.
int count(const GraphProto& graph, const std::string& op);
inline int count(const ModelProto& model, const std::string& op) { return count(model.graph(), op); }
const NodeProto& first(const ModelProto& model, std::string_view op);
/// Of the graph's own nodes, in order, such as "Add Tanh".
std::string op_types(const GraphProto& graph);
std::vector<std::string> names_of(const Repeated<ValueInfoProto>& infos);

// Files.

std::string read_file(const std::filesystem::path& path);
std::filesystem::path write_file(const std::filesystem::path& path, const std::string& bytes);
/// As a TensorProto.
std::filesystem::path write_tensor(const std::filesystem::path& path, const Tensor& tensor,
                                   const std::string& name = "");
/// As the folders test_data_set_N.
SampleSource write_samples(const std::filesystem::path& folder, const std::vector<NamedTensors>& samples);
std::vector<std::string> files_in(const std::filesystem::path& folder);
inline std::filesystem::path test_model(const std::string& name) {
  return std::filesystem::path(SCANIFY_ROOT) / "test_models" / name;
}

}  // namespace scanify
