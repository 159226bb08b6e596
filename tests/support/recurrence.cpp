#include "tests/support/recurrence.hpp"

namespace scanify {

ModelProto Recurrent::model() const {
  const auto each_state = [&](const std::string& pattern) {
    std::string text;
    for (const std::string& state : states) text += fmt::format(fmt::runtime(pattern), state);
    return text;
  };
  const auto ordered = [&](const std::string& result, const std::string& source) {
    return fmt::format(fmt::runtime(is_reversed ? " {} = Slice ({}, back, far, at0, back) " : " {} = Identity ({}) "),
                       result, source);
  };
  const bool has_mask = !mask.empty();
  const std::string reading =
      fmt::format("go2 = Identity (go) x = Gather (xs, t) {}", has_mask ? "m = Gather (ms, t)" : "");
  const std::string body = fmt::format("{} float[N,4] y) {{ {} {} y = Identity ({}) }}>",
                                       each_state("float[N,4] {}2, "), is_loop ? reading : "", step, output);
  const std::string node =
      is_loop ? fmt::format("Loop (length, yes{}) <body = b (int64 t, bool go{}) => (bool go2, {}", each_state(", {}0"),
                            each_state(", float[N,4] {}"), body)
              : fmt::format("Scan ({} xs{}) <num_scan_inputs = {}, body = b ({} float[N,3] x{}) => ({}",
                            each_state("{}0, "), has_mask ? ", ms" : "", has_mask ? 2 : 1,
                            each_state("float[N,4] {}, "), has_mask ? ", bool[N,1] m" : "", body);
  const std::string graph = fmt::format(
      "g (float[T,N,3] X{}{}) => (float[T,N,4] Y{}) {{ shape = Shape (X) length = Gather (shape, zero) {} {} {} ys = "
      "{} {} }}",
      each_state(", float[N,4] {}0"), has_mask ? ", int64[N] lengths" : "", each_state(", float[N,4] last_{}"),
      ordered("xs", "X"), has_mask ? mask + ordered("ms", "M") : "", each_state("last_{}, "), node, ordered("Y", "ys"));

  const Tensor w = normal({3, 4 * gates});
  const Tensor r = normal({4, 4 * gates}, 0.3);
  NamedTensors constants{{"W", w},
                         {"R", r},
                         {"Wt", w.transposed({1, 0})},
                         {"Rt", r.transposed({1, 0})},
                         {"WR", concat({w, r}, 0)},
                         {"B", normal({4 * gates})},
                         {"B2", normal({4 * gates})},
                         {"P", normal({4})},
                         {"one", scalar(Type::float32, 1)},
                         {"yes", scalar(Type::boolean, 1)},
                         {"zero", int64(0)},
                         {"back", int_list({-1})},
                         {"far", int_list({-10'000'000'000})},
                         {"columns", int_list({1})}};
  for (int at = 0; at <= 4; ++at) constants.emplace(fmt::format("at{}", at), int_list({int64_t{4} * at}));
  return model_of(graph, constants);
}

NamedTensors Recurrent::feeds(double scale) const {
  NamedTensors feeds{{"X", normal({6, 3, 3}, scale)}};
  for (const std::string& state : states) feeds.emplace(state + "0", normal({3, 4}));
  if (!mask.empty()) feeds.emplace("lengths", int_list({4, 0, 9}));
  return feeds;
}

}  // namespace scanify
