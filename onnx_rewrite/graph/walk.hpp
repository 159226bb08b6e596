#pragma once

// Walking nested graphs, and the names that they define and read.

#include <functional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "onnx_rewrite/proto.hpp"

namespace onnx_rewrite {

/// Protobuf stops reading at 100 nested messages, which is 31 graphs, and a Scan adds one.
inline constexpr int kMaxNesting = 30;
/// The most nodes that inlining or unrolling may add to a model.
inline constexpr int64_t kMaxAddedNodes = 500'000;

using NameSet = std::unordered_set<std::string>;
using Renames = std::unordered_map<std::string, std::string>;

std::vector<const GraphProto*> subgraphs(const NodeProto& node);
std::vector<GraphProto*> subgraphs(NodeProto& node);

/// Visits the nodes at any depth, outer ones first.
void for_each_node(const Nodes& nodes, const std::function<void(const NodeProto&)>& visit);
void for_each_graph(GraphProto& graph, const std::function<void(GraphProto&)>& visit);
int64_t count_nodes(const Nodes& nodes);
bool any_node(const Nodes& nodes, const std::function<bool(const NodeProto&)>& holds);
bool has_op(const Nodes& nodes, std::string_view op_type);

/// Inputs, initializers and node outputs, of this graph alone.
std::vector<std::string> defined_names(const GraphProto& graph);

/// The node's inputs, and what its subgraphs read from outside themselves.
std::vector<std::string> reads(const NodeProto& node);
void for_each_read(const NodeProto& node, const std::function<void(const std::string&)>& visit);

/// Renames values wherever they are read or defined, in subgraphs too. No subgraph may shadow one of the names.
void rename_values(NodeProto& node, const Renames& renames);
/// Renames what the node's subgraphs read from outside, and passes over any that has a value of its own by that name.
void rename_outer_value(NodeProto& node, const std::string& from, const std::string& to);
/// Inputs, outputs, initializers and value_info.
void rename_declarations(GraphProto& graph, const Renames& renames);
const std::string& renamed(const std::string& name, const Renames& renames);

}  // namespace onnx_rewrite
