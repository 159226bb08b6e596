#pragma once

#include <optional>
#include <unordered_map>

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// Inference always takes the inputs' fixed sizes as given. These say what else it takes on trust; runtimes check
/// neither.
struct Trust {
  /// That the inputs' dimensions of one name have one size.
  bool dimension_names = true;
  /// If given, the shapes in value_info, with these sizes for their names. They are often stale, so they count only
  /// where no shape can be inferred.
  const Dims* value_info = nullptr;
};

/// For a rewrite that would be silently wrong if two dimensions of one name had different sizes.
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
  Fact fact(const std::string& name);
  /// False until `fact(name)` has been called.
  bool runtimes_disagree(const std::string& name);
  /// Whether several dimensions of the inputs have the name of one of its symbols. Runtimes do not hold them to one
  /// size.
  bool rests_on_a_shared_name(const Size& size);
  /// Null for an input or an initializer.
  const NodeProto* producer(const std::string& name);
  /// In this graph, and not in one around it.
  bool defines(const std::string& name) const { return entries_.contains(name); }

  /// Makes the node the producer of its outputs. What was worked out for them still holds.
  void learn(const NodeProto& node);
  /// Records what holds for the output of a node, in place of inferring it.
  void remember(const std::string& name, const Fact& fact) { define(name).fact = with_gaps_filled(fact, name); }
  /// Defines a value that no node produces, such as an input.
  void assume(const std::string& name, const Fact& fact);

 private:
  struct Entry {
    Scope* scope = nullptr;
    const NodeProto* producer = nullptr;
    const TensorProto* initializer = nullptr;
    bool is_input = false;
    std::optional<std::optional<Tensor>> constant;  // The outer optional is empty until asked.
    std::optional<Fact> fact;
  };

  Size new_symbol() { return Size::symbol(editor_.new_symbol_id()); }
  void index(const GraphProto& graph);
  Entry& define(const std::string& name);
  Entry* find(const std::string& name);
  template <class Slot, class Needs, class Compute>
  void resolve(Entry& wanted, Slot Entry::* slot, Needs needs, Compute compute);
  std::vector<std::optional<Tensor>> folded_outputs(const NodeProto& node);
  Fact with_gaps_filled(Fact fact, const std::string& name);

  Editor& editor_;
  Trust trust_;
  Scope* outer_ = nullptr;
  int depth_ = 0;

  std::unordered_map<std::string, Entry> entries_;
  std::unordered_map<std::string, const ValueInfoProto*> declared_;
};

}  // namespace onnx_rewrite
