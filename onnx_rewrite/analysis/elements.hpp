// Follows each single element through the nodes that only move elements. Unlike a `Part`, it takes any order of them,
// and needs fixed shapes.

#pragma once

#include <deque>
#include <optional>

#include "onnx_rewrite/analysis/scope.hpp"

namespace onnx_rewrite {

/// One element of a value that is no move of another one.
struct Element {
  int32_t source = 0;  // `ElementOrigins::name_of` gives that value.
  int32_t place = 0;   // It counts in row-major order.

  auto operator<=>(const Element&) const = default;
};

using ElementList = std::vector<Element>;

class ElementOrigins {
 public:
  /// The nodes must be in order.
  ElementOrigins(const Nodes& nodes, Scope& scope);

  /// Where each element of the value comes from. It gives nothing if the shape is not fixed, or is too large.
  std::optional<ElementList> of(const std::string& name);
  /// Whether the value's elements were followed to the operands of its node.
  bool is_moved(const std::string& name) const { return moved_.contains(name); }
  const std::string& name_of(int32_t source) const { return sources_.at(source); }

 private:
  std::optional<Tensor> codes_of(const std::string& name);
  std::optional<std::vector<Tensor>> moved_codes(const NodeProto& node);

  Scope& scope_;
  std::unordered_map<std::string, Tensor> codes_;  // Each integer stands for an `Element`.
  NameSet moved_;
  std::deque<std::string> sources_;
  int64_t elements_so_far_ = 0;
};

/// For each slice of a ScatterND's updates, the slice of the data that it replaces, in row-major order. It gives
/// nothing unless the indices are constant and valid, the sizes that they index are known, and the updates simply
/// replace.
std::optional<Ints> scattered_slices(const NodeProto& scatter, Scope& scope);

}  // namespace onnx_rewrite
