// Reading and changing a Scan's body.
#pragma once

#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/scan/scan.hpp"

namespace scanify {

/// The body as a Graph, with what is known of its inputs. `outer` is the factory of the nodes around the Scan. It
/// points into the Scan's states and outputs, so do not add or remove any while it exists.
class Body : public Graph {
 public:
  Body(Scan& scan, NodeFactory& outer);
};

/// Returns the values that take the place of the node's outputs, or nothing to keep the node. `f` adds to the body.
using BodyRewrite = std::function<std::optional<Values>(const Site& site, NodeFactory& f)>;
/// `Graph::rewrite` on the body, with a factory for each node.
void rewrite_body(Scan& scan, NodeFactory& outer, const BodyRewrite& rewrite);

/// Adds the nodes of a factory that `outer.body()` made.
void append_to_body(Scan& scan, NodeFactory& body);

/// The names that the body defines, its inputs among them. Every other name holds one value for all steps.
NameSet varying_names(const Scan& scan);
/// What the body's nodes read, and what it returns.
NameSet read_names(const Scan& scan);

/// Removes the nodes, states and inputs that no result depends on. One input stays, to count the steps.
void remove_dead_code(Scan& scan);

}  // namespace scanify
