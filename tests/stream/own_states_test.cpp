// Streaming a model that has states of its own.

#include "tests/support/calls.hpp"
#include "tests/support/chunks.hpp"

namespace scanify::THIS_TEST_FILE {
namespace {

ModelProto with_a_state(const std::string& state, const std::string& nodes) {
  return short_model(fmt::format("(float[1,3,T] x, float[{}] s) => (float y, float s_next) {{ {} }}", state, nodes),
                     weights("GRU", 3, 4, {{"K", normal({3, 3, 3})}}));
}

/// Feeds chunks from a state that is not zeros, and returns the states that the result has.
std::string states_in_chunks(const std::string& state, const std::string& nodes) {
  INFO(nodes);
  const ModelProto model = with_a_state(state, nodes);
  const Converted result = checked(model, with_own_states(model, streaming()));
  if (has_runtime()) CHECK(verified(model, with_own_states(model, streaming())).passed);
  return states_of(result);
}

std::string layer_on(const std::string& data, const std::string& first = "s", const std::string& last = "s_next") {
  return fmt::format("t = Transpose <perm = [2, 0, 1]> ({}) y, {} = GRU <hidden_size = 4> (t, W, R, B, _, {}) ", data,
                     last, first);
}

TEST_CASE("a state that the caller feeds back gets no second one") {
  CHECK(states_in_chunks("1,1,4", layer_on("x")) == "own[1,1,4]");
  CHECK(states_in_chunks("4", "h = Reshape (s, {1, 1, 4}) " + layer_on("x", "h", "last") +
                                  "s_next = Reshape (last, {4})") == "own[4]");
  CHECK(states_in_chunks("1,3,2",
                         "w = Concat <axis = 2> (s, x) y = Conv (w, K) s_next = Slice (w, {-2}, {9999999999}, {2})") ==
        "own[1,3,2]");
  CHECK(states_in_chunks("1,3,1", "c = CumSum (x, {=2}) y = Add (s, c) s_next = Slice (y, {-1}, {9999999999}, {2})") ==
        "own[1,3,1]");
  CHECK(states_in_chunks("1,3,1", "y = Add (x, s) s_next = Identity (s)") == "own[1,3,1]");
}

TEST_CASE("what the model does not carry is added beside its own state") {
  CHECK(states_in_chunks("1,1,4", "c = Conv <pads = [2, 0]> (x, K) " + layer_on("c")) == "history[1,3,2] own[1,1,4]");
  CHECK_SAYS(states_in_chunks("1,1,4", "c = Conv <pads = [1, 1]> (x, K) " + layer_on("c")), "own[1,1,4]");
}

TEST_CASE("a running total that is fed back is counted once") {
  if (!has_runtime()) return;
  const ModelProto model =
      with_a_state("1,3,1", "c = CumSum (x, {=2}) y = Add (c, s) s_next = Slice (y, {-1}, {9999999999}, {2})");
  const ModelProto streamed = checked(model, with_own_states(model, streaming())).model;
  const Tensor x = normal({1, 3, 5});
  const Tensor start = normal({1, 3, 1});
  const Tensor middle = run(streamed, {{"x", x.slice(2, 0, 2)}, {"s", start}}).at("s_next");
  check_close(run(streamed, {{"x", x.slice(2, 2, 3)}, {"s", middle}}),
              {{"s_next", run(model, {{"x", x}, {"s", start}}).at("s_next")}});
}

TEST_CASE("a state is refused if the chunks would not go on from it") {
  const std::string last_step = " s_next = Slice (x, {-1}, {9999999999}, {2})";
  for (const auto& [state, nodes] : std::vector<std::pair<std::string, std::string>>{
           {"1,3,1", "y = Sub (x, s)" + last_step},
           {"1,3,1", "c = CumSum (x, {=2}) y = Add (c, s)" + last_step},
           {"1,3,1", "y = Neg (x) s_next = Neg (s)"},
           {"1,1,4", layer_on("x", "s", "last") + "s_next = Neg (last)"},
           {"1,1,4", "p = Pad (x, {0, 0, 1, 0, 0, 0}) " + layer_on("p")},
           {"1,3,2", "w = Concat <axis = 2> (s, x) y = Conv (w, K) s_next = Slice (w, {-3}, {-1}, {2})"}}) {
    const ModelProto model = with_a_state(state, nodes);
    CHECK_SAYS(refusal(model, with_own_states(model, streaming())),
               "needs the state 's' as it was before the first chunk");
  }
}

TEST_CASE("without --state, the pairs that may be states are offered") {
  CHECK(checked(with_a_state("1,1,4", layer_on("x")), streaming()).warnings().ends_with("--state s=s_next"));
}

}  // namespace
}  // namespace scanify::THIS_TEST_FILE
