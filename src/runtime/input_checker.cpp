#include "src/runtime/input_checker.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

std::string description(const Fact& fact) { return name_of(fact.type) + (fact.shape ? shape_text(*fact.shape) : ""); }

/// Integers for a floating input may be sound or pixels that were never scaled, so those are not converted.
void require_kind(const std::string& input, Type wanted, Type given, const std::filesystem::path& file) {
  if (is_computable(wanted) && is_floating(wanted) == is_floating(given)) return;
  fail("{} holds {}, but input {} is {}; convert the values, and scale them as the model expects", quote(file.string()),
       name_of(given), quote(input), name_of(wanted));
}

/// Floating values may be rounded, but not to infinity.
bool keeps_values(const Tensor& given, const Tensor& converted) {
  return std::ranges::equal(to_reals(given), to_reals(converted), [&](double before, double after) {
    return is_floating(given.type()) ? std::isfinite(before) == std::isfinite(after) : before == after;
  });
}

/// Gives the shape that the array should have, if it only lacks some axes of size 1.
std::string advice_to_reshape(Shape shape, const Fact& sample) {
  if (sample.allows(sizes_of(shape))) return "; if it is one sample, save x[None]";
  Shape wanted = sample.fixed_shape().value_or(Shape());
  if (shape.empty() || wanted.empty()) return "";
  wanted.insert(wanted.begin(), shape[0]);
  const std::string advice = "; reshape it to " + shape_text(wanted);
  std::erase(shape, 1);
  std::erase(wanted, 1);
  return shape == wanted ? advice : "";
}

}  // namespace

InputChecker::InputChecker(const ModelProfile& expected, const ModelProfile& actual,
                           const std::map<std::string, std::string>& set) {
  for (const Input& input : expected.inputs) {
    facts_[input.name].push_back(input.fact);
    names_.push_back(input.name);
    if (!input.has_default || set.contains(input.name)) required_.push_back(input.name);
  }
  for (const Input& input : actual.inputs) facts_[input.name].push_back(input.fact);
}

const std::vector<Fact>& InputChecker::facts_of(const std::string& input, const std::filesystem::path& file) const {
  const auto found = facts_.find(input);
  if (found == facts_.end()) {
    fail("{} is given for {}, but the model's inputs are {}", quote(file.string()), quote(input), quote_some(names_));
  }
  return found->second;
}

Tensor InputChecker::fitted(const std::string& input, const Tensor& tensor, const std::filesystem::path& file) const {
  const std::vector<Fact>& facts = facts_of(input, file);
  const Type type = facts[0].type;
  for (const Fact& fact : facts) {
    require_kind(input, fact.type, tensor.type(), file);
    if (fact.type == type && fact.allows(sizes_of(tensor.shape()))) continue;
    fail("{} holds {}, but input {} is {}", quote(file.string()), description(fact_of(tensor)), quote(input),
         description(fact));
  }
  Tensor converted = cast(tensor, type);
  if (type != tensor.type() && !keeps_values(tensor, converted)) {
    fail("{} holds values that do not fit in {}, the type of input {}", quote(file.string()), name_of(type),
         quote(input));
  }
  return converted;
}

void InputChecker::require_samples_of(const std::string& input, const Tensor& stack,
                                      const std::filesystem::path& file) const {
  const Shape& shape = stack.shape();
  for (const Fact& fact : facts_of(input, file)) {
    require_kind(input, fact.type, stack.type(), file);
    if (!shape.empty() && shape[0] > 0 && fact.allows(sizes_of({shape.begin() + 1, shape.end()}))) continue;
    fail("{} holds {}{}, but it should hold one or more samples along its first axis, each {} as input {} is{}",
         quote(file.string()), name_of(stack.type()), shape_text(shape), description(fact), quote(input),
         advice_to_reshape(shape, fact));
  }
}

bool InputChecker::has_rank(const std::string& input, int64_t rank) const {
  const auto found = facts_.find(input);
  return found != facts_.end() && found->second[0].shape && found->second[0].rank() == rank;
}

std::string InputChecker::sole_input_besides(const NameSet& given) const {
  std::vector<std::string> rest = required_;
  std::erase_if(rest, [&](const std::string& input) { return given.contains(input); });
  return rest.size() == 1 ? rest[0] : "";
}

const std::string& InputChecker::input_number(size_t number, const std::filesystem::path& file) const {
  if (number >= required_.size()) {
    fail("{} names no input, and the model needs only {}", quote(file.string()), counted(required_.size(), "input"));
  }
  return required_[number];
}

}  // namespace scanify
