// These functions write ordinary operations in a way that ONNX Runtime runs right. Each says what goes wrong with the
// plain way.
#pragma once

#include "onnx_rewrite/factory/node_factory.hpp"
#include "src/common.hpp"

namespace scanify::for_onnxruntime {

/// It has no Clip of doubles before opset 12.
Value clip(const Value& value, Type type, float low, float high, NodeFactory& f);

/// `rows`, which has this rank, times a matrix. Version 1.24 fuses a MatMul with a Transpose before it, and then finds
/// no kernel for double.
Value matmul(const Value& rows, int64_t rank, const Value& matrix, NodeFactory& f);

/// The left-hand side of a MatMul. It crashes at load if that comes from a Transpose of float16, also through a Cast.
/// `matmul` calls this; call it first for rows that several products share.
Value rows_for_matmul(const Value& rows, NodeFactory& f);

/// Where has no kernel for most small types, and for float16 only one behind Casts, which crash on a default.
Value where(const Value& condition, const Value& then, const Value& otherwise, NodeFactory& f);

/// An input that has a default. It crashes at load if a float16 one goes straight into a Cast.
Value input_with_default(const Value& input, Type type, NodeFactory& f);

/// The value, which has this rank, with sizes that ONNX cannot infer. The optimizer goes by that inference, also where
/// it is wrong.
Value hide_sizes(const Value& value, int64_t rank, NodeFactory& f);

// The optimizer folds the sizes that value_info declares, stale or not, into a Shape and into its own fusions. These
// two give it no occasion to.

/// The value, broadcast against another of its type.
Value broadcast_like(const Value& value, const Value& other, NodeFactory& f);
/// A product of more than two axes, plus a bias if there is one.
Value add_bias(const Value& product, const Value& bias, NodeFactory& f);

}  // namespace scanify::for_onnxruntime
