#pragma once

#include "onnx_rewrite/graph/walk.hpp"

namespace onnx_rewrite {

/// The one authority for new names of values and nodes, across all the graphs and functions of a model.
class Names {
 public:
  explicit Names(const ModelProto& model);

  /// `wish` itself if it is free, else with a number after it.
  std::string fresh(const std::string& wish);

 private:
  void reserve(const GraphProto& graph);
  void reserve(const Nodes& nodes);

  std::unordered_map<std::string, int> taken_;  // With the last number tried after each.
};

/// The end of a long name, to prefix other names with.
std::string short_name(const std::string& name);

}  // namespace onnx_rewrite
