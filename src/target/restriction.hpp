#pragma once

#include "src/target/measures.hpp"
#include "src/target/node_conditions.hpp"
#include "src/target/node_field.hpp"

namespace scanify {

/// A use of an operator that a runtime refuses or gets wrong, such as "clip", "variable C" or "negative steps".
/// docs/targets.md lists what can be said.
class Restriction {
 public:
  /// A name in the text, and what it must be the name of.
  struct Mention {
    enum class Kind : uint8_t { any, attribute_or_input, input, other_operator };

    std::string name;
    Kind kind;
    std::optional<std::string> value;  // That it is compared with.
  };

  /// Fails on a text that is none of that.
  explicit Restriction(std::string text);

  const std::string& text() const { return text_; }
  const std::vector<Mention>& mentions() const { return mentions_; }
  /// The element type that it is about, if it names one.
  std::optional<Type> type() const { return type_; }
  bool applies_to(const NodeProto& node, Graph& graph) const;

 private:
  NodeCondition read_condition(const std::string& text);
  Measure read_measure(const std::string& text);
  NodeCondition read_comparison(const std::string& text);
  NodeCondition read_remainder(const std::string& text);
  NodeCondition read_neighbour(const std::string& text);
  NodeCondition read_equation(const std::string& text);
  NodeCondition on_field(Mention mention, std::function<bool(const NodeField&)> holds);

  std::string text_;
  std::optional<Type> type_;
  std::vector<Mention> mentions_;
  std::vector<NodeCondition> conditions_;  // It applies where all hold.
};

}  // namespace scanify
