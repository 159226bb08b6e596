#pragma once

#include <memory>

#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/factory/patch.hpp"
#include "onnx_rewrite/factory/value.hpp"

namespace onnx_rewrite {

using Attributes = std::vector<AttributeProto>;

/// Builds a Patch for a graph, under names that start with a prefix. An operation on constants is computed at once
/// and leaves no node, so constant and run-time operands take one path. Nodes may be added in any order.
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
  std::string prefix() const { return prefix_.substr(0, prefix_.size() - 1); }
  /// A name that the model does not use yet: the prefix, `name`, and a number if need be.
  std::string fresh(const std::string& name);
  /// Makes a name for a copy of the value or node of this name.
  std::string fresh_for_copy(const std::string& name);

  /// A value of the graph, taken as it is. It is absent if the name is empty.
  Value value(const std::string& name);
  /// Gives a value of the graph, as a constant if it can be folded to one.
  Value folded(const std::string& name);
  Value constant(const Tensor& tensor, const std::string& name);
  Value number(Type type, double number);
  Value ints(const Ints& list);
  /// A fresh name with what is known of its value, for use before its node exists. A node that is added later, or
  /// `bind`, must define it.
  Value promise(const std::string& name, const Fact& fact);
  /// The name that nodes read the value by.
  std::string name_of(const Value& value);
  Fact fact(const Value& value);

  Value op(const std::string& op_type, const Values& inputs, const Attributes& attributes = {});
  Values op(const std::string& op_type, const Values& inputs, const Attributes& attributes, int64_t outputs);
  void add(NodeProto node);
  /// Adds a node like this one that reads `inputs`. It keeps its label and its tags, and gets fresh outputs.
  Values copy(const NodeProto& node, const Values& inputs);

  // The operators whose form depends on the opset, or that are left out where they would do nothing.
  Value cast(const Value& value, Type type);
  Value clip(const Value& value, Type type, float low, float high);
  Value concat(const Values& parts, int64_t axis);
  Value gather(const Value& value, const Value& indices, int64_t axis);
  /// Pads with zeros. `pads` lists the amounts before each axis, and then those after each.
  Value pad(const Value& value, const Ints& pads);
  /// Makes a ReduceMean or any other Reduce operator.
  Value reduce(const std::string& op_type, const Value& value, const Ints& axes, bool keeps_axes = true);
  Value reshape(const Value& value, const Shape& shape);
  /// Reshapes to sizes that need not be numbers. It is absent unless all dynamic ones but one are sizes of the value's
  /// own axes.
  Value reshape_to_sizes(const Value& value, const Sizes& sizes);
  /// A step other than 1 takes opset 10.
  Value slice(const Value& value, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
  Value squeeze(const Value& value, int64_t axis);
  Value unsqueeze(const Value& value, const Ints& axes);
  /// Goes from one shape to another that differs only in its axes of size 1.
  Value with_unit_axes(const Value& value, const Sizes& from, const Sizes& to);
  Value transpose(const Value& value, const Ints& permutation);
  /// Transposes one axis of a value of this rank to another place.
  Value move_axis(const Value& value, int64_t rank, int64_t from, int64_t to);
  Values split(const Value& value, int64_t axis, int64_t parts);
  Values split(const Value& value, int64_t axis, const Ints& sizes);
  /// The value, which has this rank, or a run-time error if the boolean scalar `is_wrong` holds.
  Value fail_if(const Value& is_wrong, const Value& value, int64_t rank);
  Value reverse(const Value& value, int64_t axis);
  Value reverse_by_gather(const Value& value, int64_t axis);
  /// The size of an axis, as a list of one.
  Value size(const Value& value, int64_t axis);
  /// The numbers from 0 to size - 1. `size` is a list of one.
  Value count_to(const Value& size);
  Value count_without_range(const Value& size);

  /// Gives a new value a name that says what it holds. Otherwise it is named after its operator.
  Value named(const std::string& name, Value value);
  /// Whether a node of the patch defines it, and it has not been bound.
  bool is_new(const Value& value) const;
  /// Makes the value available under a name of the graph, unless that is empty.
  void bind(const Value& value, const std::string& name);
  /// Once the patch is applied, whatever read the value of this name reads `value`, which must not be computed from it.
  void replace_uses(const std::string& name, const Value& value);
  /// Ends the work of this factory and its sections.
  Patch take_patch();
  /// The nodes of a factory that `body()` made.
  Nodes take_body() { return std::move(draft_->patch.nodes); }

 private:
  struct Draft {
    explicit Draft(Scope& outer) : scope(&outer) {}
    Scope scope;
    Patch patch;
    NameSet unbound;  // The new values that can still take a name of the graph.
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
