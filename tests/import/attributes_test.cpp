#include "tests/support/support.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

/// Both spellings of the attributes must convert to the same function.
void check_same_meaning(const std::string& op, const std::string& odd, const std::string& plain,
                        int64_t directions = 1) {
  INFO(op, " <", odd, ">");
  NamedTensors constants = weights(op, 3, 4);
  for (auto& [name, tensor] : constants) {
    if (directions == 2) tensor = concat({tensor, normal(tensor.shape())}, 0);
  }
  const NamedTensors feeds{{"X", normal({5, 2, 3}, 2)}};
  const auto outputs = [&](const std::string& attributes) {
    const std::string node = fmt::format("Y = {} <hidden_size = 4, {}> (X, W, R, B)", op, attributes);
    return run(checked(model_of("g (float[T,N,3] X) => (float[T,D,N,4] Y) {" + node + "}", constants)).model, feeds);
  };
  check_close(outputs(odd), outputs(plain), 0);
}

TEST_CASE("an absent alpha or beta takes the default of the standalone operator") {
  check_same_meaning("RNN", R"(activations = ["LeakyRelu"])",
                     R"(activations = ["LeakyRelu"], activation_alpha = [0.01])");
  check_same_meaning(
      "GRU", R"(activations = ["HardSigmoid", "ThresholdedRelu"])",
      R"(activations = ["HardSigmoid", "ThresholdedRelu"], activation_alpha = [0.2, 1.0], activation_beta = [0.5])");
  check_same_meaning(
      "LSTM", R"(activations = ["HardSigmoid", "Tanh", "Elu"], activation_alpha = [0.3])",
      R"(activations = ["HardSigmoid", "Tanh", "Elu"], activation_alpha = [0.3, 1.0], activation_beta = [0.5])");
}

TEST_CASE("a default that ONNX Runtime reads otherwise gets a warning") {
  CHECK_SAYS(checked(plain_layer("RNN", R"(activations = ["Elu"])")).warnings(),
             "ONNX Runtime ran the original with 0");
  CHECK(checked(plain_layer("GRU", R"(activations = ["HardSigmoid", "Elu"])")).warnings().empty());
}

TEST_CASE("loose spellings mean what runtimes take them to") {
  check_same_meaning("GRU", R"(direction = "REVERSE", activations = ["sigmoid", "RELU"])",
                     R"(direction = "reverse", activations = ["Sigmoid", "Relu"])");
  check_same_meaning("RNN", R"(activations = ["Relu", "Tanh"])", R"(activations = ["Relu"])");
  check_same_meaning("RNN", R"(direction = "bidirectional", activations = ["Relu"])",
                     R"(direction = "bidirectional", activations = ["Relu", "Relu"])", 2);
  check_same_meaning("RNN", "clip = -1.0", "layout = 0");
  check_same_meaning("RNN", R"(direction = "bidirectional", activations = ["Tanh", "Elu"], activation_alpha = [0.4])",
                     R"(direction = "bidirectional", activations = ["Tanh", "Elu"], activation_alpha = [9.0, 0.4])", 2);
}

TEST_CASE("a meaningless attribute is refused with its reason") {
  const std::map<std::string, std::string> reasons{
      {R"(direction = "sideways")", "direction is 'sideways'"},
      {R"(activations = ["Sigmoid", "Gelu", "Tanh"])", "activation 'Gelu'"},
      {R"(activations = ["Sigmoid", "Tanh"])", "needs 3 activations"},
      {R"(direction = "bidirectional")", "must have [2, 16, 3]"},
      {"clip = 0.0", "clip is 0"},
      {"clip = 2", "must be of type FLOAT"},
      {"layout = 2", "layout is 2"},
      {"input_forget = 3", "input_forget is 3"},
      {"hidden_size = 4", "given twice"},
      {"linear_before_reset = 1", "'linear_before_reset' is unknown"}};
  for (const auto& [attribute, reason] : reasons) CHECK_SAYS(refusal(plain_layer("LSTM", attribute)), reason);
}

TEST_CASE("an operand that does not fit is refused with its reason") {
  const auto with = [](const std::string& name, const Tensor& tensor) {
    NamedTensors constants = weights("GRU", 3, 4, {{"lengths", int32s({5, 1})}, {"h0", normal({1, 2, 4})}});
    constants.insert_or_assign(name, tensor);
    return refusal(model_of(
        "g (float[5,2,3] X) => (float[5,1,2,4] Y) { Y = GRU <hidden_size = 4> (X, W, R, B, lengths, h0) }", constants));
  };
  CHECK_SAYS(with("W", normal({1, 12, 2})), "X ('X') has the shape [5, 2, 3]");
  CHECK_SAYS(with("R", normal({1, 12, 5})), "R ('R') has the shape [1, 12, 5], but must have [1, 12, 4]");
  CHECK_SAYS(with("B", normal({24})), "B ('B') has the shape [24]");
  CHECK_SAYS(with("h0", normal({1, 3, 4})), "initial_h");
  CHECK_SAYS(with("B", normal({1, 24}, 1, Type::float64)), "'B' is float64");
  CHECK_SAYS(with("lengths", int32s({6, 1})), "holds 6");
  CHECK_SAYS(with("lengths", int_list({5, 1})), "cast it to int32");
}

TEST_CASE("every node that cannot be converted is listed") {
  const ModelProto model = model_of(R"(g (float[T,N,3] X) => (float[T,1,N,4] a, float[T,1,N,4] b, float[T,1,N,4] c) {
    a = GRU <hidden_size = 4, clip = -1.0> (X, W, R)
    b = GRU <hidden_size = 4> (X, W, R)
    c = GRU <hidden_size = 4, direction = "up"> (X, W, R) })",
                                    weights("GRU", 3, 4));
  const std::string message = refusal(model);
  CHECK_SAYS(message, "cannot convert 2 nodes");
  CHECK_SAYS(message, "GRU 'a': clip");
  CHECK_SAYS(message, "GRU 'c': direction");
  CHECK(count(checked(model, {.keep = {"a", "c"}}).model, "Scan") == 1);
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
