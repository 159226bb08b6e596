#include "onnx_rewrite/analysis/fact.hpp"

#include <algorithm>
#include <cctype>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {

Size Fact::dim(int64_t axis) const {
  if (!shape || axis >= std::ssize(*shape) || axis < -std::ssize(*shape)) return kUnknown;
  return (*shape)[checked_axis(axis, std::ssize(*shape))];
}

bool Fact::is_small() const {
  const std::optional<Shape> fixed = fixed_shape();
  return fixed && element_count(*fixed).value_or(kMaxContent + 1) <= kMaxContent;
}

bool Fact::allows(const Sizes& sizes) const {
  const auto may_be_equal = [](const Size& a, const Size& b) { return a == b || !is_known(a) || !is_known(b); };
  return !shape || std::ranges::equal(*shape, sizes, may_be_equal);
}

Fact Fact::step(int64_t axis) const {
  if (!shape || axis >= rank() || axis < -rank()) return {.type = type, .runtimes_disagree = runtimes_disagree};
  Sizes rest = *shape;
  rest.erase(rest.begin() + checked_axis(axis, std::ssize(rest)));
  return {.type = type, .shape = rest, .runtimes_disagree = runtimes_disagree};
}

bool names_a_size(const std::string& dim_name) {
  const auto is_letter = [](unsigned char byte) { return std::isalpha(byte) != 0; };
  return dim_name != "None" && std::ranges::any_of(dim_name, is_letter);
}

Fact fact_of(const Tensor& constant) {
  Fact fact{.type = constant.type(), .shape = sizes_of(constant.shape())};
  const bool is_index = fact.type == Type::int64 || fact.type == Type::int32 || fact.type == Type::boolean;
  if (is_index && constant.size() <= kMaxContent) fact.content = sizes_of(to_ints(constant));
  return fact;
}

Fact fact_of(const onnx::SparseTensorProto& constant) {
  return {static_cast<Type>(constant.values().data_type()), Sizes(constant.dims().begin(), constant.dims().end())};
}

Fact declared_fact(const ValueInfoProto& info, const Dims& dims) {
  if (info.type().has_optional_type()) {
    ValueInfoProto value;
    *value.mutable_type() = info.type().optional_type().elem_type();
    const Fact inner = declared_fact(value);
    return {.optional_value = std::make_shared<const Fact>(Fact{.type = inner.type, .item = inner.item})};
  }
  if (info.type().has_sequence_type()) {
    ValueInfoProto item;
    *item.mutable_type() = info.type().sequence_type().elem_type();
    // Runtimes do not hold the items to their declared shape.
    return {.item = std::make_shared<const Fact>(Fact{declared_fact(item).type})};
  }
  const auto& tensor = info.type().tensor_type();
  Fact fact{.type = static_cast<Type>(tensor.elem_type())};
  if (!tensor.has_shape()) return fact;
  Sizes& shape = fact.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    const auto named = dims.find(dim.dim_param());
    const Size by_name = named != dims.end() ? named->second : kUnknown;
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
  for (const Size& size : *fact.shape) {
    auto& dim = *shape.add_dim();
    if (is_known(size)) dim.set_dim_value(size.number());
  }
  return info;
}

}  // namespace onnx_rewrite
