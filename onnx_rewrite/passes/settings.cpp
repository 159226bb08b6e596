#include "onnx_rewrite/passes/settings.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

constexpr int64_t kMaxSetElements = int64_t{1} << 27;

template <class Number>
Number number_for(Type type, const std::string& word) {
  Number number{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size()) fail("{} is no {}", quote(word), name_of(type));
  return number;
}

Tensor element_for(Type type, const std::string& word) {
  if (type == Type::boolean && (word == "true" || word == "True")) return real_tensor(type, {1}, {1});
  if (type == Type::boolean && (word == "false" || word == "False")) return real_tensor(type, {0}, {1});
  if (is_floating(type)) {
    const auto number = number_for<double>(type, word);
    Tensor element = real_tensor(type, {number}, {1});
    if (std::isfinite(number) && !std::isfinite(to_reals(element)[0])) fail("{} does not fit {}", word, name_of(type));
    return element;
  }
  const auto number = number_for<int64_t>(type, word);
  Tensor element = cast(int_list({number}), type);
  if (to_ints(element)[0] != number || (type == Type::uint64 && number < 0)) {
    fail("{} does not fit {}", word, name_of(type));
  }
  return element;
}

}  // namespace

Tensor read_setting(const ValueInfoProto& input, const std::string& text) {
  const Fact fact = declared_fact(input);
  if (!is_computable(fact.type)) fail("it is no tensor of numbers");
  std::vector<Tensor> elements;
  std::istringstream words(text);
  for (std::string word; std::getline(words >> std::ws, word, ',');) elements.push_back(element_for(fact.type, word));
  if (elements.empty()) fail("no value is given");

  const Tensor list = concat(elements, 0);
  Sizes sizes = fact.shape.value_or(list.size() == 1 ? Sizes() : Sizes{kUnknown});
  const std::string declared = shape_text(sizes);
  if (const auto free = std::ranges::find(sizes, kUnknown); free != sizes.end()) {
    *free = 1;
    const Size others = product_of(sizes);
    if (!is_known(others)) {
      throw RemediableError(Remedy::given_shape, fmt::format("it is {}, so its shape must be given too", declared));
    }
    *free = std::max<int64_t>(list.size() / std::max<int64_t>(others.number(), 1), 1);
  }
  const Shape shape = numbers_in(sizes).value_or(Shape());
  if (element_count(shape) == list.size()) return list.reshaped(shape);
  if (list.size() > 1) fail("it is {}, and {} are given", declared, counted(list.size(), "value"));
  if (element_count(shape).value_or(kMaxSetElements) >= kMaxSetElements) {
    fail("it is {}, which is too large to store", declared);
  }
  return list.reshaped({}).broadcast(shape);
}

void set_default(Model& model, const std::string& input, const Tensor& value) {
  GraphProto& graph = *model.proto.mutable_graph();
  remove_where(*graph.mutable_initializer(), [&](const TensorProto& tensor) { return tensor.name() == input; });
  model.add_initializer(graph, input, value);
}

}  // namespace onnx_rewrite
