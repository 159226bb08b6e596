#pragma once

#include <unordered_map>

#include "onnx_rewrite/graph/names.hpp"
#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {

/// The constants that rewrites make. Until they are placed they belong to no graph and can be read from
/// any, so nodes move freely between graphs, and equal constants are one.
class ConstantPool {
 public:
  explicit ConstantPool(Names& names) : names_(names) {}

  /// The name to read it by.
  std::string add(const Tensor& tensor, const std::string& preferred);
  const Tensor* find(const std::string& name) const;

  /// Makes initializers of those that are read. Runtimes are fastest with a graph's own constants, so a
  /// small one is copied to each graph that reads it, and a large one goes to the innermost graph around its readers.
  /// A branch of an If runs at most once and would gain nothing, so its constants go to the graph around it.
  void place(Model& model);
  /// Does the same for a copy of the model, and keeps the constants for the model itself.
  void place_in_copy(Model& copy) const;

 private:
  void add_initializers(Model& model, Names& names) const;

  Names& names_;
  std::unordered_map<Tensor, std::string, TensorHash> name_of_;
  NameMap<const Tensor*> entries_;
};

}  // namespace onnx_rewrite
