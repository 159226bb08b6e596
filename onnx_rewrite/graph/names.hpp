#pragma once

#include "onnx_rewrite/graph/name_map.hpp"
#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {

/// Makes new names for values and nodes that are unique across all the graphs and functions of a model.
class Names {
 public:
  explicit Names(const ModelProto& model);

  /// `preferred` itself if it is free, else with a number after it.
  std::string fresh(const std::string& preferred);
  /// Makes a fresh name for a copy of the value or node that is called `source`.
  std::string fresh_for_copy(const std::string& source, const std::string& preferred);
  /// The name before any copies were made.
  const std::string& original(const std::string& name) const;

  /// Renames the values of subgraphs until no two in the model share a name. Then a node can be made to read any value
  /// that comes before it. Rewrites take fresh names, so this holds from then on.
  void make_unique(GraphProto& main);

 private:
  struct Entry {
    int last_number = 1;  // This number was the last one tried after the name.
    bool is_defined = false;
  };

  void reserve(const GraphProto& graph);
  void reserve(const Nodes& nodes);

  NameMap<Entry> taken_;
  NameMap<std::string> originals_;  // By the name of a copy.
  bool are_unique_ = true;
};

/// Renames each node whose name an earlier one in its graph has. ONNX Runtime refuses such a graph.
void make_node_names_unique(GraphProto& main, Names& names);

/// The end of a long name, to prefix other names with.
std::string short_name(const std::string& name);

}  // namespace onnx_rewrite
