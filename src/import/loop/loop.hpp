#pragma once

#include "onnx_rewrite/rewrite/rewrite.hpp"
#include "src/common.hpp"

namespace scanify {

/// A Scan with a lean body that computes what the Loop does. Fails with the reason unless that can be proved.
Nodes loop_as_scan(const Site& site);

}  // namespace scanify
