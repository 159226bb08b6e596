#pragma once

#include <memory>

#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/factory/value.hpp"

namespace onnx_rewrite {

using Attributes = std::vector<AttributeProto>;

/// Builds nodes for a graph, under names that start with a prefix. An operation on constants is computed at once
/// and leaves no node, so constant and run-time operands take one path.
class NodeFactory {
 public:
  NodeFactory(Scope& scope, const std::string& prefix);
  NodeFactory(const NodeFactory&) = delete;
  NodeFactory& operator=(const NodeFactory&) = delete;
  ~NodeFactory() = default;

  /// Adds to the same nodes under a longer prefix.
  NodeFactory section(const std::string& name);
  /// Collects the nodes of a subgraph.
  NodeFactory body();

  Scope& scope() { return draft_->scope; }
  Editor& editor() { return scope().editor(); }
  int opset() { return editor().opset(); }
  int depth() const { return depth_; }
  std::string fresh(const std::string& name);

  /// A value of the graph, taken as it is. Absent if the name is empty.
  Value value(const std::string& name);
  /// The same, but a constant if it can be folded to one.
  Value folded(const std::string& name);
  Value constant(const Tensor& tensor, const std::string& name);
  Value number(Type type, double number);
  Value ints(const Ints& list);
  /// The name that nodes read the value by.
  std::string name_of(const Value& value);
  Fact fact(const Value& value);

  Value op(const std::string& op_type, const Values& inputs, const Attributes& attributes = {});
  Values op(const std::string& op_type, const Values& inputs, const Attributes& attributes, int64_t outputs);
  void add(NodeProto node);

  // The operators whose form depends on the opset, or that can be spared.
  Value cast(const Value& value, Type type);
  Value clamp(const Value& value, Type type, float low, float high);
  Value concat(const Values& parts, int64_t axis);
  /// `rows`, which has this rank, times a matrix.
  Value matmul(const Value& rows, int64_t rank, const Value& matrix);
  Value reshape(const Value& value, const Shape& shape);
  Value squeeze(const Value& value, int64_t axis);
  Value unsqueeze(const Value& value, const Ints& axes);
  Value transpose(const Value& value, const Ints& permutation);
  Values split(const Value& value, int64_t axis, int64_t parts);
  Values split(const Value& value, int64_t axis, const Ints& sizes);
  /// For an input that has a default. ONNX Runtime crashes at load if a float16 one goes straight into a Cast.
  Value shielded(const Value& input, Type type);
  /// The value, which has this rank, or a run-time error if the boolean scalar `is_wrong` holds.
  Value guarded(const Value& value, int64_t rank, const Value& is_wrong);
  /// The value, which has this rank, with sizes that ONNX cannot infer. For one whose sizes it would get wrong.
  Value unsized(const Value& value, int64_t rank);
  /// From opset 10.
  Value reverse(const Value& value, int64_t axis);
  /// The size of an axis, as a list of one.
  Value size(const Value& value, int64_t axis);
  /// 0, 1, ... up to such a size.
  Value count_to(const Value& size);

  // ONNX Runtime folds the sizes that value_info declares, stale or not, into a Shape and into its own fusions. These
  // two give it no occasion to.
  /// The value, broadcast against another of its type.
  Value broadcast_like(const Value& value, const Value& other);
  /// A product of more than two axes, plus a bias if there is one.
  Value biased(const Value& product, const Value& bias);

  /// Says what a new value holds, in place of the operator that made it.
  Value named(const std::string& name, Value value);
  /// Makes the value available under a name of the graph, unless that is empty.
  void bind(const Value& value, const std::string& name);
  /// Ends the work of this factory and its sections.
  Nodes take();

 private:
  struct Draft {
    explicit Draft(Scope& outer) : scope(&outer) {}
    Scope scope;
    Nodes nodes;
    NameSet unbound;
    Renames bindings;
  };

  NodeFactory(const NodeFactory& outer, std::shared_ptr<Draft> draft, std::string prefix);
  /// Passes a list as an attribute before opset 13, and as an input from then on.
  Values op_with_list(const std::string& op_type, const Value& value, const std::string& name, const Ints& list,
                      Attributes attributes = {}, int64_t outputs = 1);

  std::shared_ptr<Draft> draft_;
  std::shared_ptr<Renames> better_names_;  // Shared with the bodies, and applied by the outermost factory.
  std::string prefix_;
  int depth_ = 0;
};

}  // namespace onnx_rewrite
