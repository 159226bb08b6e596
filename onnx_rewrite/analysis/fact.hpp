#pragma once

#include <map>
#include <memory>
#include <optional>

#include "onnx_rewrite/analysis/size.hpp"
#include "onnx_rewrite/proto.hpp"
#include "onnx_rewrite/tensor/tensor.hpp"

namespace onnx_rewrite {

/// What holds for a value in every run.
struct Fact {
  Type type = Type::unknown;
  std::optional<Sizes> shape;
  std::optional<Sizes> content;      // The elements of a small integer or boolean tensor of fixed shape, row by row.
  bool runtimes_disagree = false;    // It follows from a size that ONNX infers otherwise than ONNX Runtime computes it.
  std::shared_ptr<const Fact> item;  // For a sequence, what holds for each tensor in it. Its own type is unknown.
  std::shared_ptr<const Fact> optional_value;  // For an optional, the same for the value that it may hold.

  /// Whether ONNX Runtime may plan for other sizes than the value has.
  bool runtimes_disagree_on_shape() const { return runtimes_disagree && !fixed_shape(); }
  /// -1 if the shape is unknown.
  int64_t rank() const { return shape ? std::ssize(*shape) : -1; }
  /// It is unknown if there is no such axis.
  Size dim(int64_t axis) const;
  /// It gives nothing unless every size is a number.
  std::optional<Shape> fixed_shape() const { return shape ? numbers_in(*shape) : std::nullopt; }
  std::optional<Ints> fixed_content() const { return content ? numbers_in(*content) : std::nullopt; }
  /// Whether it has a fixed shape with no more elements than are followed in `content`.
  bool is_small() const;
  bool has_one_element() const { return shape && product_of(*shape) == 1; }
  /// It is unknown unless it has just one element.
  Size only_element() const { return content && content->size() == 1 ? content->front() : kUnknown; }
  /// Whether nothing known contradicts these sizes.
  bool allows(const Sizes& sizes) const;
  /// Gives what holds for one step along the axis.
  Fact step(int64_t axis) const;
};

inline constexpr int64_t kMaxContent = 64;

Fact fact_of(const Tensor& constant);
Fact fact_of(const onnx::SparseTensorProto& constant);

/// Sizes by the name of their dimension.
using Dims = std::map<std::string, int64_t>;

/// Takes the sizes that a declaration gives, or names among `dims`; the others are unknown.
Fact declared_fact(const ValueInfoProto& info, const Dims& dims = {});
inline auto& mutable_shape(ValueInfoProto& info) {
  return *info.mutable_type()->mutable_tensor_type()->mutable_shape();
}
/// Leaves symbolic sizes open.
ValueInfoProto declare(const std::string& name, const Fact& fact);

/// Exporters write "?" or "None" for dimensions that have nothing to do with each other.
bool names_a_size(const std::string& dim_name);

}  // namespace onnx_rewrite
