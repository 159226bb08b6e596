#include "onnx_rewrite/analysis/fact.hpp"

#include <algorithm>
#include <cctype>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {

bool all_known(const Ints& values) { return std::ranges::all_of(values, is_known); }

int64_t Fact::dim(int64_t axis) const {
  if (!shape || axis >= std::ssize(*shape) || axis < -std::ssize(*shape)) return kUnknown;
  return (*shape)[checked_axis(axis, std::ssize(*shape))];
}

int64_t Fact::number() const { return content && content->size() == 1 ? to_ints(*content)[0] : kUnknown; }

bool Fact::allows(const Shape& sizes) const {
  return !shape || std::ranges::equal(*shape, sizes, [](int64_t a, int64_t b) { return a == b || !all_known({a, b}); });
}

Fact Fact::element(int64_t axis) const {
  if (!shape || dim(axis) == kUnknown) return {.type = type, .is_disputed = is_disputed};
  Shape rest = *shape;
  rest.erase(rest.begin() + checked_axis(axis, std::ssize(rest)));
  return {.type = type, .shape = rest, .is_disputed = is_disputed};
}

bool names_a_size(const std::string& dim_name) {
  const auto is_letter = [](unsigned char byte) { return std::isalpha(byte) != 0; };
  return dim_name != "None" && std::ranges::any_of(dim_name, is_letter);
}

Fact fact_of(const Tensor& constant) {
  Fact fact{.type = constant.type(), .shape = constant.shape()};
  const bool is_index = fact.type == Type::int64 || fact.type == Type::int32 || fact.type == Type::boolean;
  if (is_index && constant.size() <= kMaxContent) {
    if (const Ints values = to_ints(constant); all_known(values)) fact.content = int_tensor(values, constant.shape());
  }
  return fact;
}

Fact fact_of(const onnx::SparseTensorProto& constant) {
  return {static_cast<Type>(constant.values().data_type()), Shape(constant.dims().begin(), constant.dims().end())};
}

Fact declared_fact(const ValueInfoProto& info, const Dims& dims) {
  if (info.type().has_sequence_type()) {
    ValueInfoProto item;
    *item.mutable_type() = info.type().sequence_type().elem_type();
    // Runtimes do not hold the items to their declared shape.
    return {.item = std::make_shared<const Fact>(Fact{declared_fact(item).type})};
  }
  const auto& tensor = info.type().tensor_type();
  Fact fact{.type = static_cast<Type>(tensor.elem_type())};
  if (!tensor.has_shape()) return fact;
  Shape& shape = fact.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    const auto named = dims.find(dim.dim_param());
    const int64_t by_name = named != dims.end() ? named->second : kUnknown;
    shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value() : by_name);
  }
  return fact;
}

ValueInfoProto declare(const std::string& name, const Fact& fact) {
  ValueInfoProto info;
  info.set_name(name);
  if (fact.type == Type::unknown) return info;
  auto& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int32_t>(fact.type));
  if (!fact.shape) return info;
  auto& shape = *tensor.mutable_shape();
  for (const int64_t size : *fact.shape) {
    auto& dim = *shape.add_dim();
    if (is_known(size)) dim.set_dim_value(size);
  }
  return info;
}

std::string shape_text(const Shape& shape) {
  std::vector<std::string> dims;
  for (const int64_t dim : shape) dims.push_back(is_known(dim) ? std::to_string(dim) : "?");
  return fmt::format("[{}]", fmt::join(dims, ", "));
}

}  // namespace onnx_rewrite
