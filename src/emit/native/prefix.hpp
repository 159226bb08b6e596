#pragma once

#include "onnx_rewrite/analysis/part.hpp"
#include "src/common.hpp"

namespace scanify::native {

enum class Order : uint8_t { forward, backward };

/// The order in time in which each row of a boolean mask is proved to be true up to some step, and false from there.
std::optional<Order> order_with_padding_last(const Part& mask, const Size& steps, Scope& scope);

}  // namespace scanify::native
