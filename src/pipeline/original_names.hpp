#pragma once

#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/model.hpp"
#include "src/common.hpp"

namespace scanify {

/// Describes a value of the result as the user knows it: by its name in the original, or by the node that it came from.
class OriginalNames {
 public:
  explicit OriginalNames(const Model& original);

  std::string operator()(const std::string& name) const;

 private:
  Renames texts_;  // The key is a name, or the prefix of the names that are made for a node.
};

}  // namespace scanify
