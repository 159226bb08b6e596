#pragma once

#include "onnx_rewrite/rewrite/rewrite.hpp"
#include "src/common.hpp"

namespace scanify {

/// Why a Scan is refused for passing the limit.
std::string too_many_steps(int64_t length);

/// Writes the steps of Scans out in a straight line, up to kMaxAddedNodes for all of them.
class Unroller {
 public:
  /// `declared_length` serves if none can be inferred. Fails, saying which flag helps, if the length is unknown or too
  /// great.
  Nodes operator()(const Site& site, const Size& declared_length);

 private:
  int64_t nodes_left_ = kMaxAddedNodes;
};

}  // namespace scanify
