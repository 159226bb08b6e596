#pragma once

#include "onnx_rewrite/error.hpp"

namespace scanify {

using namespace onnx_rewrite;  // NOLINT(google-build-using-namespace): src/ is written in its terms

/// What `fail` throws. The public functions turn it into scanify::Error.
using Fault = onnx_rewrite::Error;

}  // namespace scanify
