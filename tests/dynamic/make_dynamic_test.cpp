// The pass alone, also on models that cannot be streamed. tests/stream/traced_test.cpp has what it refuses.

#include "src/dynamic/make_dynamic.hpp"

#include "onnx_rewrite/passes/signature.hpp"
#include "onnx_rewrite/passes/simplify/simplify.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// Gives the model as an exporter would write it for an input X of this shape.
using Exporter = std::function<ModelProto(const Shape&)>;

ModelProto from_x_to_y(const Shape& shape, int rank, const std::string& nodes, const NamedTensors& constants) {
  return model_of(fmt::format("g (float[{}] X) => (float[{}] Y) {{ {} }}", fmt::join(shape, ","),
                              fmt::join(std::string(rank, '?'), ","), nodes),
                  constants);
}

/// The export at `shape`, with one axis made dynamic, must compute what the export at each other size computes.
void check_other_sizes(const Exporter& exported_at, Shape shape, int axis, const Ints& sizes) {
  const ModelProto result = edited(exported_at(shape), [&](Editor& editor) {
    mutable_shape(*editor.graph().mutable_input(0)).mutable_dim(axis)->set_dim_param("D");
    simplify(editor);
    const auto refusal = make_dynamic(editor, {{{"X", axis}}, shape[axis]}, dynamic::Checks::for_a_stream).refusal;
    CHECK(refusal.value_or(dynamic::Refusal()).reason == "");
  });
  if (!has_runtime()) return;
  for (const int64_t size : sizes) {
    shape[axis] = size;
    const NamedTensors feeds{{"X", normal(shape)}};
    check_close(run(result, feeds), run(exported_at(shape), feeds));
  }
}

TEST_CASE("a bidirectional layer gets a dynamic length or a dynamic batch") {
  const NamedTensors weights{{"W", normal({2, 12, 3})}, {"R", normal({2, 12, 4})}};
  const Exporter exported_at = [&](const Shape& shape) {
    NamedTensors constants = weights;
    constants.emplace("joined", int_list({shape[0], shape[1], 8}));
    return from_x_to_y(shape, 3, R"(y = GRU <hidden_size = 4, direction = "bidirectional"> (X, W, R)
        t = Transpose <perm = [0, 2, 1, 3]> (y) Y = Reshape (t, joined))",
                       constants);
  };
  for (const int axis : {0, 1}) check_other_sizes(exported_at, {11, 7, 3}, axis, {1, 2, 13});
}

TEST_CASE("attention relates each step to every other at any length") {
  const Exporter exported_at = [](const Shape& shape) {
    return from_x_to_y(shape, 2, R"(h = Reshape (X, heads) q = Transpose <perm = [1, 0, 2]> (h)
        k = Transpose <perm = [1, 2, 0]> (h) s = MatMul (q, k) p = Softmax (s) v = MatMul (p, q)
        t = Transpose <perm = [1, 0, 2]> (v) Y = Reshape (t, whole))",
                       {{"heads", int_list({shape[0], 2, 3})}, {"whole", int_list(shape)}});
  };
  check_other_sizes(exported_at, {11, 6}, 0, {1, 6, 17});
}

TEST_CASE("the sizes of a Resize follow the length") {
  const Exporter exported_at = [](const Shape& shape) {
    return from_x_to_y(shape, 3, R"(Y = Resize <mode = "linear"> (X, _, _, sizes))",
                       {{"sizes", int_list({2, 4, 3 * shape[2]})}});
  };
  check_other_sizes(exported_at, {2, 4, 11}, 2, {4, 30});
}

TEST_CASE("a table of overlapping frames goes on to the end") {
  const Exporter exported_at = [](const Shape& shape) {
    Ints frames;
    for (int64_t start = 0; start + 3 <= shape[1]; start += 2) {
      frames.insert(frames.end(), {start, start + 1, start + 2});
    }
    return from_x_to_y(shape, 3, "Y = Gather <axis = 1> (X, frames)",
                       {{"frames", int_tensor(frames, {std::ssize(frames) / 3, 3})}});
  };
  check_other_sizes(exported_at, {2, 23}, 1, {3, 8, 31});
}

TEST_CASE("an assignment to one channel reaches every step") {
  const Exporter exported_at = [](const Shape& shape) {
    Ints places;
    for (int64_t step = 0; step < shape[0]; ++step) places.insert(places.end(), {step, 1});
    return from_x_to_y(shape, 2,
                       "largest = ReduceMax <axes = [1], keepdims = 0> (X) Y = ScatterND (X, places, largest)",
                       {{"places", int_tensor(places, {shape[0], 2})}});
  };
  check_other_sizes(exported_at, {11, 3}, 0, {1, 19});
}

TEST_CASE("the frames of a Fourier transform follow the length") {
  const Tensor window = normal({8});
  const Exporter exported_at = [&](const Shape& shape) {
    const int64_t frames = ((shape[1] - 8) / 4) + 1;
    return from_x_to_y(shape, 3, "s = STFT <onesided = 1> (X, hop, window) Y = Reshape (s, features)",
                       {{"hop", int64(4)}, {"window", window}, {"features", int_list({2, frames, 10})}});
  };
  check_other_sizes(exported_at, {2, 92, 1}, 1, {8, 30, 128});
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
