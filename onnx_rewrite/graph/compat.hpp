#pragma once

// Everything that differs between the supported ONNX libraries, 1.12 and 1.22.

#include <string>
#include <vector>

#include "onnx_rewrite/proto.hpp"

namespace onnx_rewrite {

/// Tells functions of one name apart (IR version 10).
std::string overload_of(const NodeProto& call);
std::string overload_of(const FunctionProto& function);

/// A function's default attribute values (IR version 9).
std::vector<AttributeProto> default_attributes(const FunctionProto& function);

}  // namespace onnx_rewrite
