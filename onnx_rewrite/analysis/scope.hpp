#pragma once

#include <optional>
#include <unordered_map>

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/editor.hpp"
#include "onnx_rewrite/graph/name_map.hpp"

namespace onnx_rewrite {

/// Inference always takes the inputs' fixed sizes as given. These say what else it takes on trust; runtimes check
/// neither.
struct Trust {
  /// That the inputs' dimensions of one name have one size.
  bool dimension_names = true;
  /// If this is given, the shapes in value_info count too, with these sizes for their names. They are often stale, so
  /// they count only where no shape can be inferred.
  const Dims* value_info = nullptr;
};

/// Use this for a rewrite that would be silently wrong if two dimensions of one name had different sizes.
inline constexpr Trust kTrustOnlyFixedSizes{.dimension_names = false};

/// What is known of a name in one graph and those around it. Each answer is worked out when first asked for.
/// The graph's own nodes must stay in place while its scope lives.
class Scope {
 public:
  /// The main graph.
  explicit Scope(Editor& editor, Trust trust = {});
  /// A subgraph, with what is known of its inputs.
  Scope(Scope& outer, const GraphProto& graph, const std::vector<Fact>& inputs);
  /// A scope for nodes that are not in a graph yet.
  explicit Scope(Scope* outer);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() = default;

  Editor& editor() { return editor_; }
  /// How many scopes are around it.
  int depth() const { return depth_; }

  /// An initializer that is also an input can be overridden, so it is no constant.
  std::optional<Tensor> constant(const std::string& name);
  /// A constant that no node produces.
  std::optional<Tensor> stored(const std::string& name) {
    return producer(name) != nullptr ? std::nullopt : constant(name);
  }
  bool is_overridable(const std::string& name);
  /// The reference holds until the scope ends, and follows `remember` and `assume`.
  const Fact& fact(const std::string& name);
  /// False until `fact(name)` has been called.
  bool runtimes_disagree(const std::string& name);
  /// Whether several dimensions of the inputs have the name of one of its symbols. Runtimes do not hold them to one
  /// size.
  bool rests_on_a_shared_name(const Size& size);
  /// It is null for an input or an initializer.
  const NodeProto* producer(const std::string& name);
  /// Whether this graph defines the name, and not one around it.
  bool defines(const std::string& name) const { return entries_.find(name) != nullptr; }

  /// Makes the node the producer of its outputs. What was worked out for them still holds.
  void learn(const NodeProto& node);
  /// Records what holds for the output of a node, in place of inferring it.
  void remember(const std::string& name, const Fact& fact);
  /// Defines a value that no node produces, such as an input.
  void assume(const std::string& name, const Fact& fact);

  /// What ONNX's inference has found in this scope and those around it. The key describes a node and its inputs.
  struct Inferred {
    Sizes symbols;  // These are the symbolic sizes of the inputs, in their order.
    std::vector<Fact> outputs;
  };
  std::unordered_map<std::string, Inferred>& inference_cache() { return root_->inference_cache_; }

 private:
  struct Entry {
    Scope* scope = nullptr;
    const NodeProto* producer = nullptr;
    const TensorProto* initializer = nullptr;
    const ValueInfoProto* declaration = nullptr;
    bool is_input = false;
    std::optional<std::optional<Tensor>> constant;  // The outer optional is empty until asked.
    std::optional<Fact> fact;
  };

  Size new_symbol() { return Size::symbol(editor_.new_symbol_id()); }
  void index(const GraphProto& graph);
  Entry& define(const std::string& name);
  Entry* find(const std::string& name);
  template <class Slot, class Compute>
  void resolve(Entry& wanted, Slot Entry::* slot, bool (*needs_its_operands)(const NodeProto&), Compute compute);
  std::vector<std::optional<Tensor>> folded_outputs(const NodeProto& node);
  void set_fact(Entry& entry, Fact fact);

  Editor& editor_;
  Trust trust_;
  Scope* outer_ = nullptr;
  int depth_ = 0;

  Scope* root_ = this;
  NameMap<Entry> entries_;
  // Only the outermost scope uses these two.
  std::unordered_map<const Tensor*, Fact> facts_of_pooled_constants_;
  std::unordered_map<std::string, Inferred> inference_cache_;
};

/// The one number that a constant holds, whatever its rank.
std::optional<double> number_in(const std::string& name, Scope& scope);

}  // namespace onnx_rewrite
