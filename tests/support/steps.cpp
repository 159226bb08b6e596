#include "tests/support/steps.hpp"

#include <regex>

namespace scanify {
namespace {

std::string numbered(std::string text, int64_t number) {
  for (const auto& [sign, age] : {std::pair("@", 0), {"<(?=[,)])", 1}, {"\\^", 2}}) {
    text = std::regex_replace(text, std::regex(sign), number < age ? "_none" : fmt::format("_{}", number - age));
  }
  return std::regex_replace(text, std::regex("\\w+_none"), "zeros");
}

const NamedTensors& weights_of(int64_t gates) {
  static std::map<int64_t, NamedTensors> known;
  return known
      .try_emplace(gates, NamedTensors{{"W", normal({3, 4 * gates})},
                                       {"R", normal({4, 4 * gates}, 0.3)},
                                       {"B", normal({4 * gates})},
                                       {"P", normal({4})}})
      .first->second;
}

}  // namespace

UnrolledSteps UnrolledSteps::lstm() {
  return {R"(a@ = Gemm (x@, W, B) s@ = Gemm (h<, R, a@) si@, sf@, sg@, so@ = Split <axis = 1> (s@)
             i@ = Sigmoid (si@) f@ = Sigmoid (sf@) g@ = Tanh (sg@) o@ = Sigmoid (so@) kept@ = Mul (f@, c<)
             new@ = Mul (i@, g@) c@ = Add (kept@, new@) shown@ = Tanh (c@) h@ = Mul (o@, shown@))",
          4};
}

ModelProto UnrolledSteps::model(int64_t length, int64_t batch) const {
  NamedTensors constants = weights_of(gates);
  constants.emplace("zeros", scalar(Type::float32, 0).broadcast({batch, 4}));
  constants.emplace("empty", scalar(Type::float32, 0).broadcast({batch, length, 4}));
  for (int64_t place = 0; place <= std::max<int64_t>(length, 2); ++place) {
    constants.emplace(fmt::format("place{}", place), int64(place));
    constants.emplace(fmt::format("at{}", place), int_list({place}));
    constants.emplace(fmt::format("all{}", place), int64(place).broadcast({batch, 1, 4}));
  }

  std::vector<std::string> parts;
  std::vector<std::string> outputs(length);
  std::string text;
  std::string result = "empty";
  for (int64_t number = 0; number < length; ++number) {
    const int64_t place = is_backward ? length - 1 - number : number;
    parts.push_back(fmt::format("part{}", number));
    const std::map<Read, std::string> reads{
        {Read::gather, fmt::format("x@ = Gather <axis = 1> (X, place{})", place)},
        {Read::slice, fmt::format("cut@ = Slice (X, at{}, at{}, at1) x@ = Squeeze (cut@, at1)", place, place + 1)},
        {Read::split, fmt::format("x@ = Squeeze (part{}, at1)", place)}};
    const char* grow = is_backward ? "z@ = Concat <axis = 1> (y@, z<)" : "z@ = Concat <axis = 1> (z<, y@)";
    const std::map<Join, std::string> joins{
        {Join::stack, ""},
        {Join::growing, number == 0 ? "z@ = Identity (y@)" : grow},
        {Join::scatters, fmt::format("z@ = ScatterElements <axis = 1> ({}, all{}, y@)", result, place)},
        {Join::last_only, "z@ = Identity (y@)"}};
    const std::string& cell = number == 0 && !first_step.empty() ? first_step : step;
    text += numbered(fmt::format("{} {} y@ = Unsqueeze (h@, at1) {}\n", reads.at(read), cell, joins.at(join)), number);
    outputs[place] = numbered("y@", number);
    result = numbered("z@", number);
  }
  if (read == Read::split) text = fmt::format("{} = Split <axis = 1> (X) {}", fmt::join(parts, ", "), text);
  text += join == Join::stack ? fmt::format("Y = Concat <axis = 1> ({})", fmt::join(outputs, ", "))
                              : fmt::format("Y = Identity ({})", result);
  std::erase_if(constants, [&](const auto& constant) {
    return text.find(constant.first + ",") == std::string::npos && text.find(constant.first + ")") == std::string::npos;
  });
  return model_of(fmt::format("g (float[{0},{1},3] X) => (float[{0},{2},4] Y) {{ {3} }}", batch, length,
                              join == Join::last_only ? 1 : length, text),
                  constants);
}

int64_t size_of(const ModelProto& model) {
  int64_t nodes = 0;
  for_each_node(model.graph().node(), [&](const NodeProto& node) { nodes += is_op(node, "Constant") ? 0 : 1; });
  return nodes;
}

}  // namespace scanify
