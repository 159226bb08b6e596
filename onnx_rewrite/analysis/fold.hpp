#pragma once

#include <optional>
#include <vector>

#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// A tensor that is filled with repeats is a constant only up to this many elements.
inline constexpr int64_t kMaxFilledElements = 1 << 16;

using Operands = std::vector<std::optional<Tensor>>;  // Nothing for an absent input.

/// The scalar that a ConstantOfShape repeats.
std::optional<Tensor> fill_of(const NodeProto& node, Editor& editor);

bool is_foldable(const NodeProto& node);

/// The node's outputs. It gives nothing if the operands do not fit the operator, or the result would take too much
/// memory.
std::optional<std::vector<Tensor>> fold(const NodeProto& node, const Operands& operands, Editor& editor);

}  // namespace onnx_rewrite
