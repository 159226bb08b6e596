// Results that are right by the specification, and that ONNX Runtime's optimizer could refuse or change.

#include "onnx_rewrite/analysis/schema.hpp"
#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

const std::vector<Options> kForms{{}, {.to = Form::unroll}};

TEST_CASE("a layer in a branch that the runtime folds") {
  // Inference decides the first condition. Only the runtime's folding decides the second.
  for (const char* condition :
       {"s = Shape (X) n = Gather (s, one) c = Equal (n, one)", "s = Exp (k) c = Greater (s, k)"}) {
    const ModelProto model =
        model_of(fmt::format(R"(g (float[3,1,8] X) => (float[3,1,1,8] Y) {{{}
      Y = If (c) <then_branch = t () => (float[3,1,1,8] a) {{ a = LSTM <hidden_size = 8> (X, W, R, B) }},
                  else_branch = e () => (float[3,1,1,8] b) {{ b = Unsqueeze (X, axis) }}> }})",
                             condition),
                 weights("LSTM", 8, 8, {{"one", int64(1)}, {"axis", int_list({1})}, {"k", normal({})}}));
    for (const Options& options : kForms) agreeing(model, {{"X", normal({3, 1, 8})}}, options);
  }
}

TEST_CASE("a branch that a fixed size decides keeps its own constants") {
  const ModelProto model = model_of(R"(g (float[T,N,3] X) => (float[T,1,N,4] Y) {
    y = GRU <hidden_size = 4> (X, W, R, B) s = Shape (X) n = Gather (s, one) c = Equal (n, one)
    Y = If (c) <then_branch = t () => (float[] a) { k = Constant <value = float[4] {1, 2, 3, 4}> () a = Mul (y, k) },
                else_branch = e () => (float[] b) { k = Constant <value = float[4] {5, 6, 7, 8}> () b = Add (y, k) }> })",
                                    weights("GRU", 3, 4, {{"one", int64(1)}}));
  for (const int64_t batch : {1, 2}) {
    CHECK(count(agreeing(model, {{"X", normal({3, batch, 3})}}, {.dims = {{"N", batch}}}).model, "If") == 0);
  }
  CHECK(count(checked(model).model, "If") == 1);
}

TEST_CASE("Reshapes in a row load when the runtime learns the layer's sizes only by folding") {
  // Inference sees through the first way to compute the sizes, and not through the second.
  for (const std::string sizes : {"sizes = Div (s, one)", "sizes = Abs (s)"}) {
    const ModelProto model = model_of(
        "g (float[5,2,3] X) => (float[5,8] Y) { s = Shape (X) " + sizes + R"(
      x = Reshape (X, sizes) y = GRU <hidden_size = 4> (x, W, R, B)
      all = Shape (y) swapped = Gather (all, order) a = Reshape (y, swapped) b = Reshape (a, flat) Y = Neg (b) })",
        weights("GRU", 3, 4, {{"one", int64(1)}, {"order", int_list({0, 2, 1, 3})}, {"flat", int_list({5, 8})}}));
    agreeing(model, {{"X", normal({5, 2, 3})}});
  }
}

TEST_CASE("weights behind DequantizeLinear keep their values and their 8 bits") {
  for (const Type type : {Type::int8, Type::uint8, Type::int32}) {
    for (const std::string operands : {"(stored, scale)", "(stored, scale, zero)", "<axis = 1> (stored, scales)",
                                       "<axis = -1, block_size = 32> (stored, blocks)"}) {
      INFO(name_of(type), ' ', operands);
      const int opset = operands.ends_with("blocks)") ? 21 : 17;
      if (opset > newest_opset() || (opset == 21 && type == Type::int32)) continue;
      const bool is_unsigned = type == Type::uint8;
      const NamedTensors constants{
          {"stored", cast(add(normal({1, 192, 64}, 15), scalar(Type::float32, is_unsigned ? 100 : 0)), type)},
          {"scale", scalar(Type::float32, is_unsigned ? 2e-4 : 4e-3)},
          {"scales", normal({192}, 1e-3)},
          {"blocks", normal({1, 192, 2}, 1e-3)},
          {"zero", scalar(type, type == Type::int32 ? 0 : 3)}};
      const ModelProto model = model_of("g (float[3,2,64] X) => (float[3,1,2,64] Y) { W = DequantizeLinear " +
                                            operands + " Y = GRU <hidden_size = 64> (X, W, W) }",
                                        constants, opset);
      for (const Options& options : kForms) {
        const ModelProto result = agreeing(model, {{"X", normal({3, 2, 64})}}, options).model;
        CHECK(result.ByteSizeLong() < model.ByteSizeLong() + 10'000);
      }
    }
  }
}

TEST_CASE("DequantizeLinear is found however the optimizer will come to see it") {
  const std::string function = R"(<domain: "local", opset_import: ["" : 17]> unpack (a, b) => (c) {
    c = DequantizeLinear (a, b) })";
  for (const std::string nodes :
       {"W = com.microsoft.DequantizeLinear (stored, scale)", "W = local.unpack (stored, scale)",
        "w = DequantizeLinear (stored, scale) W = Mul (w, unit)",
        "w = DequantizeLinear (stored, scale) W = Expand (w, one)",
        R"(W = If (yes) <then_branch = t () => (float[1,24,8] w) { w = DequantizeLinear (stored, scale) },
                         else_branch = e () => (float[1,24,8] w) { w = Cast <to = 1> (stored) }>)",
        R"(e = Exp (unit) c = Greater (e, unit)
           W = If (c) <then_branch = t () => (float[1,24,8] w) { w = DequantizeLinear (stored, scale) },
                       else_branch = e () => (float[1,24,8] v) { v = Cast <to = 1> (stored) }>)"}) {
    INFO(nodes);
    const ModelProto model =
        model_of(fmt::format("g (float[3,2,8] X) => (float[3,1,2,8] Y) {{{} Y = GRU <hidden_size = 8> (X, W, W) }}{}",
                             nodes, nodes.starts_with("W = local") ? function : ""),
                 {{"stored", cast(normal({1, 24, 8}, 20), Type::int8)},
                  {"scale", scalar(Type::float32, 0.02)},
                  {"unit", scalar(Type::float32, 1)},
                  {"one", int_list({1})},
                  {"yes", scalar(Type::boolean, 1)}});
    const NamedTensors feeds{{"X", normal({3, 2, 8})}};
    agreeing(model, feeds);
    // Unrolling needs the weights' shape, which no inference gives for a foreign operator.
    if (!nodes.starts_with("W = com.")) agreeing(model, feeds, {.to = Form::unroll});
  }
}

TEST_CASE("any other operand behind DequantizeLinear keeps its values") {
  const NamedTensors floats = weights("GRU", 3, 4, {{"x", normal({3, 2, 3})}, {"h", normal({1, 2, 4})}});
  for (const auto& [name, tensor] : floats) {
    NamedTensors constants = floats;
    constants.erase(name);
    constants.emplace("scale", scalar(Type::float32, 0.02));
    const ModelProto model = model_of(fmt::format("g (int8[{}] stored) => (float[3,1,2,4] Y) {{ {} = DequantizeLinear "
                                                  "(stored, scale) Y = GRU <hidden_size = 4> (x, W, R, B, _, h) }}",
                                                  fmt::join(tensor.shape(), ", "), name),
                                      constants);
    for (const Options& options : kForms) {
      agreeing(model, {{"stored", cast(normal(tensor.shape(), 20), Type::int8)}}, options);
    }
  }
}

TEST_CASE("a Loop's weights behind DequantizeLinear keep their values") {
  const ModelProto model = model_of(R"(g (float[4,2,3] X, float[2,3] h0) => (float[2,3] Y) {
    W = DequantizeLinear (stored, scale)
    Y = Loop (four, yes, h0) <body = b (int64 i, bool c, float[2,3] h) => (bool c2, float[2,3] h2) {
      c2 = Identity (c) x = Gather (X, i) a = MatMul (x, W) b = Gemm <transB = 1> (h, W, a) h2 = Tanh (b) }> })",
                                    {{"stored", cast(normal({3, 3}, 20), Type::int8)},
                                     {"scale", scalar(Type::float32, 0.02)},
                                     {"four", int64(4)},
                                     {"yes", scalar(Type::boolean, 1)}});
  for (Options options : kForms) {
    options.loops = true;
    CHECK(count(agreeing(model, {{"X", normal({4, 2, 3})}, {"h0", normal({2, 3})}}, options).model, "Loop") == 0);
  }
}

TEST_CASE("a mask and a backward direction follow the runtime's length, not the one that ONNX infers") {
  const NamedTensors constants = weights("GRU", 4, 5,
                                         {{"scales", real_tensor(Type::float32, {1, 1, 0.7}, {3})},
                                          {"kernel", normal({4, 4, 3})},
                                          {"column", normal({1, 4, 1})},
                                          {"none", int_list({})},
                                          {"zero", int_list({0})}});
  for (const char* nodes :
       {R"(z = Resize <mode = "linear"> (X, _, scales))",
        R"(z = MaxPool <kernel_shape = [3], dilations = [2], auto_pad = "SAME_UPPER"> (X))",
        R"(z = ConvTranspose <strides = [2], output_padding = [1], auto_pad = "SAME_UPPER"> (X, kernel))",
        R"(z = Einsum <equation = "nct,nct->nct"> (column, X))", "a = Squeeze (X, none) z = Unsqueeze (a, zero)"}) {
    INFO(std::string(nodes));
    const ModelProto model = model_of(
        fmt::format(
            R"(g (float[1,4,10] X, int32[1] lengths) => (float[T,1,1,5] Y) {{{} x = Transpose <perm = [2, 0, 1]> (z)
                                              Y = GRU <hidden_size = 5, direction = "reverse"> (x, W, R, B, lengths) }})",
            nodes),
        constants);
    const NamedTensors feeds{{"X", normal({1, 4, 10})}, {"lengths", int32s({5})}};
    check_close(run(unchecked(model).model, feeds), run(model, feeds));
    CHECK_SAYS(refusal(model, {.to = Form::unroll}), "does not follow from the inputs");
  }
}

TEST_CASE("a float16 projection behind a Transpose loads") {
  NamedTensors constants{{"zero", int64(0)},
                         {"yes", scalar(Type::boolean, 1)},
                         {"five", int64(5)},
                         {"V", normal({3, 4}, 0.5, Type::float16)}};
  for (const auto& [name, tensor] : weights("GRU", 3, 4)) constants.emplace(name, cast(tensor, Type::float16));
  const NamedTensors feeds{{"X", normal({2, 5, 3}, 0.5, Type::float16)}, {"h0", normal({2, 4}, 0.5, Type::float16)}};
  for (const char* nodes :
       {"x = Transpose <perm = [1, 0, 2]> (X) all, h = GRU <hidden_size = 4> (x, W, R, B) Y = Gather (h, zero)",
        R"(Y = Loop (five, yes, h0) <body = b (int64 t, bool go, float16[2,4] h) => (bool go2, float16[2,4] h2) {
         x = Gather <axis = 1> (X, t) p = MatMul (x, V) s = Add (p, h) h2 = Tanh (s) go2 = Identity (go) }>)"}) {
    agreeing(
        model_of(fmt::format("g (float16[2,5,3] X, float16[2,4] h0) => (float16[2,4] Y) {{ {} }}", nodes), constants),
        feeds, {.loops = true}, 1e-2);
  }
}

TEST_CASE("8-bit weights that become constants are not fused into a rounded product") {
  const NamedTensors constants{{"stored", cast(normal({32, 32}, 30), Type::int8)},
                               {"scale", scalar(Type::float32, 0.01)}};
  const std::string graph = R"(g (float[5,32] X, int8[32,32] stored) => (float[5,32] Y) {
    w = DequantizeLinear (stored, scale) Y = MatMul (X, w) })";
  const ModelProto model = model_of(graph, constants);
  const ModelProto frozen = agreeing(model, {{"X", normal({5, 32})}}, {.freeze_initializers = true}).model;
  if (!has_runtime()) return;
  ModelProto wrong = model_of(graph, {{"stored", constants.at("stored")}, {"scale", scalar(Type::float32, 0.0101)}});
  wrong.mutable_graph()->mutable_input()->RemoveLast();
  CHECK(compared(model, frozen).passed);
  CHECK_FALSE(compared(model, wrong).passed);
}

TEST_CASE("simplifying does not let the optimizer fuse a Pad into a MaxPool") {
  for (const int64_t zeros : {1, 5}) {
    const ModelProto model = model_of(
        R"(g (float[1,1,4] X) => (float[1,1,K] Y) {
      padded = Pad (X, pads) all = Slice (padded, zero, far, zero) Y = MaxPool <kernel_shape = [3]> (all) })",
        {{"pads", int_list({0, 0, zeros, 0, 0, 0})}, {"zero", int_list({0})}, {"far", int_list({99})}});
    const NamedTensors below_zero{{"X", real_tensor(Type::float32, {-1, -2, -3, -4}, {1, 1, 4})}};
    CHECK(count(agreeing(model, below_zero, {.simplify = true}).model, "Slice") == 0);
  }
}

TEST_CASE("packed sequences load at a fixed batch") {
  ModelProto model;
  REQUIRE(model.ParseFromString(read_file(test_model("lstm_packed.onnx"))));
  agreeing(model, {{"features", normal({6, 2, 8})}, {"lengths", int_list({4, 6})}}, {.dims = {{"N", 2}}});
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
