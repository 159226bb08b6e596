#pragma once

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/graph/constant_pool.hpp"
#include "onnx_rewrite/graph/names.hpp"
#include "onnx_rewrite/graph/prune.hpp"
#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {

/// A model that is being rewritten, with all that its rewrites share.
class Editor {
 public:
  /// Sorts the nodes, which everything else relies on.
  explicit Editor(Model& model);
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() = default;

  Model& model() { return model_; }
  GraphProto& graph() { return *model_.proto.mutable_graph(); }
  int opset() const { return opset_of(model_.proto); }
  Names& names() { return names_; }
  ConstantPool& constants() { return constants_; }

  /// Takes from what constant folding may allocate: 64 MiB plus four times the model's tensors, at most 2 GiB.
  bool afford(int64_t bytes);

  /// Takes from the nodes that inference may visit inside functions, where nested calls multiply.
  bool reserve_function_nodes(int64_t count);

  int64_t new_symbol() { return ++last_symbol_; }

  /// Removes what the rewrites orphaned.
  void prune();
  /// Prunes, and places the rewrites' constants. The model is whole again after this.
  void finish();

 private:
  Model& model_;
  Names names_;
  Pruner pruner_;
  ConstantPool constants_;
  int64_t folding_budget_;
  int64_t function_nodes_left_ = kMaxAddedNodes;
  int64_t last_symbol_ = kUnknown;
};

}  // namespace onnx_rewrite
