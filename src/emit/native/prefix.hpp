#pragma once

#include "onnx_rewrite/analysis/part.hpp"
#include "src/common.hpp"

namespace scanify::native {

/// Booleans that tell the steps of each row from its padding.
struct Mask {
  Part part;
  bool marks_padding = false;  // Or else it is true for the other steps.

  bool operator==(const Mask&) const = default;
};

enum class Order : uint8_t { forward, backward };

/// The order in time in which each row's padding is proved to come after all its other steps.
std::optional<Order> order_with_padding_last(const Mask& mask, const Size& steps, Scope& scope);

}  // namespace scanify::native
