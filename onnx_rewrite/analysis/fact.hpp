#pragma once

#include <map>
#include <memory>
#include <optional>

#include "onnx_rewrite/proto.hpp"
#include "onnx_rewrite/tensor/tensor.hpp"

namespace onnx_rewrite {

/// A size that only a run decides is a symbol, and equal symbols are equal sizes. Symbols are numbers that no
/// model uses, so shape arithmetic can be folded like any other.
inline constexpr int64_t kUnknown = -0x5ca9'1f70'0000'0000;
inline constexpr int64_t kSymbolCount = int64_t{1} << 36;

inline bool is_symbol(int64_t value) { return kUnknown < value && value < kUnknown + kSymbolCount; }
inline bool is_known(int64_t value) { return value != kUnknown && !is_symbol(value); }
bool all_known(const Ints& values);

/// What holds for a value in every run.
struct Fact {
  Type type = Type::unknown;
  std::optional<Shape> shape;        // Sizes and symbols.
  std::optional<Tensor> content;     // Of a small integer or boolean tensor, as int64: numbers, symbols and kUnknown.
  bool is_disputed = false;          // It follows from a size that ONNX infers otherwise than ONNX Runtime computes it.
  std::shared_ptr<const Fact> item;  // For a sequence, what holds for each tensor in it. Its own type is unknown.

  /// Whether ONNX Runtime may plan for other sizes than the value has.
  bool has_disputed_shape() const { return is_disputed && !(shape && all_known(*shape)); }
  /// -1 if the shape is unknown.
  int64_t rank() const { return shape ? std::ssize(*shape) : -1; }
  /// kUnknown if there is no such axis.
  int64_t dim(int64_t axis) const;
  /// The only element, or kUnknown.
  int64_t number() const;
  /// Whether nothing known contradicts these sizes.
  bool allows(const Shape& sizes) const;
  /// Of one step along the axis.
  Fact element(int64_t axis) const;
};

inline constexpr int64_t kMaxContent = 64;

Fact fact_of(const Tensor& constant);
Fact fact_of(const onnx::SparseTensorProto& constant);

/// Sizes by the name of their dimension.
using Dims = std::map<std::string, int64_t>;

/// Takes the sizes that a declaration gives, or names among `dims`; the others are kUnknown.
Fact declared_fact(const ValueInfoProto& info, const Dims& dims = {});
inline auto& mutable_shape(ValueInfoProto& info) {
  return *info.mutable_type()->mutable_tensor_type()->mutable_shape();
}
/// Leaves symbols open.
ValueInfoProto declare(const std::string& name, const Fact& fact);

/// Exporters write "?" or "None" for dimensions that have nothing to do with each other.
bool names_a_size(const std::string& dim_name);

/// Such as "[?, 2, 64]".
std::string shape_text(const Shape& shape);

}  // namespace onnx_rewrite
