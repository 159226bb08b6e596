#pragma once

#include "onnx_rewrite/graph/constant_pool.hpp"
#include "onnx_rewrite/graph/names.hpp"
#include "onnx_rewrite/graph/prune.hpp"
#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {

/// A model that is being rewritten, with all that its rewrites share.
class Editor {
 public:
  /// Sorts the nodes, which everything else relies on.
  explicit Editor(Model& model, int deepest = kMaxNesting);
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() = default;

  Model& model() { return model_; }
  GraphProto& graph() { return *model_.proto.mutable_graph(); }
  int opset() const { return opset_of(model_.proto); }
  /// The inputs as they were before any rewrite, which is how the user knows them.
  const Repeated<ValueInfoProto>& first_inputs() const { return first_inputs_; }
  Names& names() { return names_; }
  ConstantPool& constants() { return constants_; }

  // Two budgets bound the work of one pass over the model. Each returns false if too little is left.

  /// Constant folding may allocate 64 MiB plus four times the model's tensors, and at most 2 GiB. Small results are
  /// free, so the number of nodes does not matter.
  bool reserve_folding_bytes(int64_t bytes);
  /// The nodes that inference visits inside functions, where nested calls multiply.
  bool reserve_function_nodes(int64_t count);
  void renew_budgets();

  int64_t new_symbol_id() { return ++last_symbol_id_; }

  /// Removes what the rewrites left unread.
  void prune();
  /// From now on `prune` also removes what was unread from the start. If there is any such thing, it goes at once.
  void spare_nothing();
  /// Prunes, and makes initializers of the rewrites' constants. Only then is the model valid again.
  void finish();
  /// Makes a valid copy of the model as it is now. The editor goes on as if it had not been asked.
  Model snapshot() const;

 private:
  Model& model_;
  Repeated<ValueInfoProto> first_inputs_ = model_.proto.graph().input();
  Names names_;
  Pruner pruner_;
  ConstantPool constants_;
  int64_t folding_budget_;
  int64_t folding_bytes_left_ = folding_budget_;
  int64_t function_nodes_left_ = kMaxAddedNodes;
  int64_t last_symbol_id_ = 0;
};

}  // namespace onnx_rewrite
