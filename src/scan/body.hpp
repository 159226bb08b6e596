#pragma once

#include <functional>

#include "src/scan/scan.hpp"

// What the rewrites of a Scan's body share.
namespace scanify {

/// Returns the values that stand for the node's outputs from here on, or nothing to keep the node.
using BodyRewrite = std::function<std::optional<Values>(const NodeProto& node, NodeFactory& body)>;

/// Builds the body anew, offering each node in order. `outer` is the factory of the graph around it.
void rewrite_body(Scan& scan, NodeFactory& outer, const BodyRewrite& rewrite);

/// What is known inside the body, for as long as that stays as it is.
class BodyScope : public Scope {
 public:
  BodyScope(const Scan& scan, NodeFactory& outer);
};

/// The names that the body defines, its inputs among them. Every other name holds one value for all steps.
NameSet varying_names(const Scan& scan);

/// What the body's nodes read, and what it returns.
NameSet read_names(const Scan& scan);

/// Drops the nodes, states and inputs that no result depends on. One input stays, to count the steps.
void drop_dead(Scan& scan);

}  // namespace scanify
