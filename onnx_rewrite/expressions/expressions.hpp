// Tells which values of a graph are equal, from what its nodes compute. Names, the order of the nodes, copies of a
// weight and the operator that picks a part make no difference.

#pragma once

#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"

namespace onnx_rewrite {

/// Two values with the same id are equal in every run. An expression has a larger id than its operands.
using ExpressionId = int;
using ExpressionIds = std::vector<ExpressionId>;
inline constexpr ExpressionId kNoExpression = -1;

/// What an expression does with its operands.
struct Computation {
  enum class Kind : uint8_t {
    opaque,     // An input, or a node that may give another result each time.
    constant,   // Constants are equal by their content.
    node,       // If the node has several outputs, the expression stands for all of them.
    output,     // It picks the output `start` of such a node.
    part,       // It takes `count` places from `start` on, along `axis`. Slice, Split and Gather all become this.
    unit_axes,  // It adds or drops axes of size 1, whichever operator did that.
  };

  Kind kind = Kind::opaque;
  const NodeProto* node = nullptr;
  int64_t axis = 0;
  int64_t start = 0;
  int64_t count = 0;
  int number = -1;  // Equal computations have the same one.
};

struct Expression {
  Computation computation;
  ExpressionIds operands;  // An absent operand is `kNoExpression`.
  Fact fact;
  std::optional<Tensor> constant;
  std::string name;  // The first value of the graph that it stands for. It may be empty.

  bool is(Computation::Kind kind) const { return computation.kind == kind; }
  bool is_op(std::string_view op_type) const {
    return is(Computation::Kind::node) && onnx_rewrite::is_op(*computation.node, op_type);
  }
  bool has_type_and_shape_of(const Expression& other) const {
    return fact.type == other.fact.type && fact.shape == other.fact.shape;
  }
};

/// A scatter that overwrites one place along an axis, and all of the other axes.
struct Overwrite {
  ExpressionId data = kNoExpression;
  int64_t axis = 0;
  int64_t place = 0;
  ExpressionId update = kNoExpression;  // It has the rank of the data.
};

/// The values of one graph, numbered by what they compute. The graph stays as it is, and must outlive this.
class Expressions {
 public:
  Expressions(Graph& graph, const Nodes& nodes);

  const Expression& operator[](ExpressionId id) const { return all_[id]; }
  ExpressionId id_of(const std::string& name);
  /// The ids below this one come from the graph, and the others were made later.
  ExpressionId graph_size() const { return graph_size_; }
  bool is_in_graph(ExpressionId id) const { return 0 <= id && id < graph_size_; }

  /// Computes what `like` does from other operands, which must have the types and shapes of its own. If the graph has
  /// no such expression, this folds constants and drops a sum with zeros, as an exporter may have done.
  ExpressionId apply(ExpressionId like, const ExpressionIds& operands);

  ExpressionId part(ExpressionId whole, int64_t axis, int64_t start, int64_t count);
  /// The shape must differ from that of the expression only in its axes of size 1.
  ExpressionId with_unit_axes(ExpressionId id, const Sizes& shape);
  /// It is `kNoExpression` unless the shape is fixed.
  ExpressionId zeros(const Fact& fact);
  std::optional<Overwrite> as_overwrite(ExpressionId scatter);

 private:
  struct KeyHash {
    size_t operator()(const ExpressionIds& key) const;
  };
  /// A constant, and the hash of all its content once that was needed.
  struct KnownConstant {
    ExpressionId id = kNoExpression;
    std::optional<size_t> hash;
  };

  // These read the graph, in numbering.cpp.
  void number_outputs(const NodeProto& node);
  ExpressionIds results_of(const NodeProto& node);
  ExpressionId by_content(const std::string& name);
  ExpressionId as_rearranged(const NodeProto& node, const ExpressionIds& operands);
  ExpressionIds as_parts(const NodeProto& node);
  ExpressionIds part_of_a_slice(const NodeProto& node, ExpressionId whole);
  ExpressionIds parts_of_a_split(const NodeProto& node, ExpressionId whole, int64_t axis);
  ExpressionId undone_transpose(const NodeProto& node, ExpressionId operand) const;

  ExpressionId add(Expression expression);
  ExpressionId opaque(const std::string& name);
  ExpressionId constant(const Tensor& tensor);
  Computation numbered(Computation computation, const std::string& text);
  ExpressionId find(const Computation& computation, ExpressionIds operands) const;
  ExpressionId find_or_add(const Computation& computation, const ExpressionIds& operands, const Fact& fact);
  ExpressionId apply_node(const Computation& computation, const ExpressionIds& operands, const Fact& fact);
  ExpressionId folded(const NodeProto& node, const ExpressionIds& operands, const Fact& fact);
  ExpressionId without_zeros(const NodeProto& node, const ExpressionIds& operands, const Fact& fact);
  bool is_zeros(ExpressionId id) const;

  Graph& graph_;
  std::deque<Expression> all_;
  ExpressionId graph_size_ = std::numeric_limits<ExpressionId>::max();
  NameMap<ExpressionId> ids_;
  NameMap<int> computations_;
  int computation_count_ = 0;
  std::unordered_map<ExpressionIds, ExpressionId, KeyHash> by_key_;  // The operands, and the computation's number.
  std::unordered_map<std::string, std::vector<KnownConstant>> constants_;  // By their type, shape and first elements.
  std::map<Sizes, ExpressionId, SizesOrder> symbolic_lists_;
  const NodeProto sum_ = make_node("Add", {}, "sum");
};

}  // namespace onnx_rewrite
