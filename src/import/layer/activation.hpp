#pragma once

#include "onnx_rewrite/factory/node_factory.hpp"
#include "src/common.hpp"

namespace scanify {

struct Activation {
  std::string name;            // It is written as in the specification.
  std::optional<float> alpha;  // Nothing if it takes none.
  std::optional<float> beta;

  bool operator==(const Activation&) const = default;
};

/// The activation with its default parameters. The name may be in any letter case.
Activation find_activation(const std::string& name);

Value activate(const Activation& activation, const Value& x, Type type, NodeFactory& factory);

}  // namespace scanify
