#pragma once

// The functions that a model defines, and their calls.

#include <string>
#include <tuple>

#include "onnx_rewrite/proto.hpp"

namespace onnx_rewrite {

/// The domain, the name and the overload.
using FunctionId = std::tuple<std::string, std::string, std::string>;

FunctionId id_of(const FunctionProto& function);
FunctionId id_of(const NodeProto& call);

/// It is null unless the node calls a function of the model.
const FunctionProto* callee_of(const NodeProto& node, const ModelProto& model);

/// Gives `body`, a copy of the function's nodes, the attribute values of this call.
void pass_attributes(const NodeProto& call, const FunctionProto& function, Nodes& body);

}  // namespace onnx_rewrite
