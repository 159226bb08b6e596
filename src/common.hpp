#pragma once

#include "onnx_rewrite/declined.hpp"

namespace scanify {

using namespace onnx_rewrite;  // NOLINT(google-build-using-namespace): all of src/ builds on that library

}  // namespace scanify
