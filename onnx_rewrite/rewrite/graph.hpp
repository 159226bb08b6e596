#pragma once

#include "onnx_rewrite/factory/node_factory.hpp"

namespace onnx_rewrite {

class Graph;

/// A node, where it sits.
struct Site {
  const NodeProto& node;
  Graph& graph;
  const std::string& location;  // Such as "gate/then_branch"; empty in the main graph.
  bool is_conditional;          // Inside an If or a Loop, so a run may not reach it.
};

/// Returns the patch that takes the node's place, or nothing to leave it. The patch must define each output of the node
/// that is read, or name its replacement. It may use only its own values and those that are defined before the node.
using Rewrite = std::function<std::optional<Patch>(const Site&)>;

/// A graph that can be changed: the main one, a branch or a body. It adds to a Scope who reads each value.
class Graph : public Scope {
 public:
  explicit Graph(Editor& editor, Trust trust = {});
  /// A subgraph of a node of `outer`.
  Graph(Graph& outer, const NodeProto& owner, GraphProto& subgraph);
  /// Nodes that are in no GraphProto yet, with the strings that name their outputs.
  Graph(Scope& outer, Nodes& nodes, std::vector<std::string*> outputs);
  /// These nodes may take the place of the one at `site`. The readers there count as `consumers` too.
  Graph(const Site& site, Nodes& nodes, std::vector<std::string*> outputs);

  /// The nodes of this graph that read the value, themselves or in a subgraph.
  std::vector<const NodeProto*> consumers(const std::string& name);
  /// Whether a node reads the value, or it is an output.
  bool is_read(const std::string& name);
  bool is_read(const NodeProto& node);
  bool is_output(const std::string& name);

  /// Makes every reader of `from` read `to`, which must not be computed from it. The outputs of a GraphProto keep their
  /// names.
  void replace_uses(const std::string& from, const std::string& to);
  /// Applies a patch that replaces no node.
  void add(Patch patch);
  /// Offers each node to `rewrite`, in order, and applies each patch at once. New nodes are not offered.
  void rewrite(const Rewrite& rewrite);
  /// Rewrites the nodes at every depth. The nodes of a subgraph come before its owner. With `more_times`, a patch's own
  /// nodes are offered right after it is applied, and so on that many times.
  void rewrite_nested(const Rewrite& rewrite, int more_times = 0);
  /// Takes out the nodes that were replaced, and puts the new ones in order. `rewrite` ends with it.
  void commit();

  /// This graph, or the one around it that defines the name.
  Graph& home_of(const std::string& name);

 private:
  struct Uses {
    std::vector<int> nodes;              // Places in `nodes_`.
    std::vector<std::string*> operands;  // The inputs of those nodes that hold the name.
    std::vector<std::string*> outputs;
  };

  void offer(int place, const Rewrite& rewrite, int more_times);
  void index_outputs();
  Uses& uses_of(const std::string& name);
  void index_uses(int place);
  void append(Nodes nodes);
  void redirect_readers(const std::string& from, const std::string& to);
  void redefine_output(const std::string& output, const std::string& source);

  Nodes& nodes_;  // New ones wait at the end until `commit`.
  std::vector<std::string*> outputs_;
  bool outputs_keep_names_ = true;
  Graph* outer_graph_ = nullptr;
  Graph* patched_graph_ = nullptr;
  std::string location_;
  bool is_conditional_ = false;

  NameMap<Uses> uses_;  // Built as far as a query needs it.
  bool has_indexed_outputs_ = false;
  int indexed_nodes_ = 0;
  /// By the place of a replaced node: where its patch starts and ends.
  std::unordered_map<int, std::pair<int, int>> replacements_;
  bool may_be_out_of_order_ = false;
  Nodes replaced_;  // The scope may still point to them.
};

/// The patch in which the values take the place of the node's outputs. New ones get their names. The value for an
/// output that nobody reads may be left out.
Patch replacing(const Site& site, const Values& values, NodeFactory& f);

/// Runs one pass over all the graphs of the model.
inline void rewrite_nodes(Editor& editor, const Rewrite& rewrite) { Graph(editor).rewrite_nested(rewrite); }
/// Visits the nodes of all graphs, and changes nothing.
void visit_nodes(Editor& editor, const std::function<void(const Site&)>& visit, Trust trust = {});

std::string location_of(const GraphProto& subgraph, const NodeProto& owner, const std::string& outer_location);

}  // namespace onnx_rewrite
