#include "src/target/restriction.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "onnx_rewrite/graph/node.hpp"
#include "src/target/node_field.hpp"

namespace scanify {
namespace {

// The conditions that a word before a name stands for.

using FactTest = std::function<bool(const Fact&)>;
using FieldTest = std::function<bool(const NodeField&)>;

/// Reads a type such as "float64", or a rank such as "rank 3" or "rank 5+". It gives null for any other words.
FactTest fact_test(std::string_view words) {
  for (int number = 1; number <= static_cast<int>(Type::bfloat16); ++number) {
    const auto type = static_cast<Type>(number);
    if (words == name_of(type)) return [type](const Fact& fact) { return fact.type == type; };
  }
  constexpr std::string_view kRank = "rank ";
  if (!words.starts_with(kRank)) return nullptr;
  int64_t rank = 0;
  const auto [end, error] = std::from_chars(words.data() + kRank.size(), words.data() + words.size(), rank);
  const std::string_view rest(end, words.data() + words.size());
  if (error != std::errc() || !(rest.empty() || rest == "+")) return nullptr;
  return
      [rank, or_more = !rest.empty()](const Fact& fact) { return or_more ? fact.rank() >= rank : fact.rank() == rank; };
}

bool has_uneven_halves(const NodeField& pads) {
  const std::vector<double> all = pads.numbers();
  return !std::equal(all.begin() + (std::ssize(all) / 2), all.end(), all.begin());
}

FieldTest any_number(bool (*holds)(double)) {
  return [holds](const NodeField& field) { return std::ranges::any_of(field.numbers(), holds); };
}

/// It is null for words that mean nothing.
FieldTest input_test(const std::string& words) {
  static const std::map<std::string, FieldTest> tests = {
      {"constant", &NodeField::has_constant},
      {"variable", &NodeField::has_variable},
      {"foldable", &NodeField::has_foldable},
      {"several rows", [](const NodeField& field) {
         return field.any_input(
             [](const Fact& fact) { return product_of(fact.step(-1).shape.value_or(Sizes())) != 1; });
       }}};
  if (const auto found = tests.find(words); found != tests.end()) return found->second;
  const FactTest holds = fact_test(words);
  return holds ? [holds](const NodeField& field) { return field.any_input(holds); } : FieldTest();
}

/// Reads the words that go with an attribute as well as with an input.
FieldTest attribute_or_input_test(const std::string& words) {
  static const std::map<std::string, FieldTest> tests = {
      {"absent", &NodeField::is_absent},
      {"negative", any_number([](double number) { return number < 0; })},
      {"fractional", any_number([](double number) { return number != std::floor(number); })},
      {"several", [](const NodeField& field) { return field.numbers().size() > 1; }},
      {"uneven", has_uneven_halves}};
  const auto found = tests.find(words);
  return found != tests.end() ? found->second : nullptr;
}

/// It is null unless the name is one of a node's own measures.
NodeCondition measure_above(const std::string& name, float limit) {
  const auto is_above = [limit](const Size& size) {
    return is_known(size) && static_cast<float>(size.number()) > limit;
  };
  if (name == "operands") return [=](const NodeProto& node, Graph& /*graph*/) { return is_above(node.input_size()); };
  if (name == "size") {
    return [=](const NodeProto& node, Graph& graph) {
      return std::ranges::any_of(std::array{input_of(node, 0), input_of(node, 1), output_of(node, 0)},
                                 [&](const std::string& value) {
                                   return std::ranges::any_of(graph.fact(value).shape.value_or(Sizes()), is_above);
                                 });
    };
  }
  if (name != "length" && name != "batch") return nullptr;
  return [is_above, is_length = name == "length"](const NodeProto& node, Graph& graph) {
    const bool is_first_axis = is_length == (int_attribute(node, "layout", 0) == 0);
    const Size size = graph.fact(input_of(node, 0)).dim(is_first_axis ? 0 : 1);
    return is_known(size) ? is_above(size) : is_length;
  };
}

}  // namespace

Restriction::Restriction(std::string text) : text_(std::move(text)) {
  constexpr std::string_view kAnd = " and ";
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + kAnd.size()) {
    end = text_.find(kAnd, start);
    std::string condition = text_.substr(start, end - start);
    constexpr std::string_view kNot = "not ";
    const bool is_negated = condition.starts_with(kNot);
    if (is_negated) condition.erase(0, kNot.size());
    conditions_.emplace_back([holds = read_condition(condition), is_negated](const NodeProto& node, Graph& graph) {
      return holds(node, graph) != is_negated;
    });
  }
}

NodeCondition Restriction::on_field(Mention mention, std::function<bool(const NodeField&)> holds) {
  const std::string name = mention.name;
  if (name != NodeField::kAnyInput) mentions_.push_back(std::move(mention));
  return [name, holds = std::move(holds)](const NodeProto& node, Graph& graph) {
    return holds(NodeField(node, name, graph));
  };
}

/// It is null unless the text is such as "hidden_size>63".
NodeCondition Restriction::read_comparison(const std::string& text) {
  const size_t sign = text.find('>');
  if (sign == std::string::npos) return nullptr;
  float limit = 0;  // Rounded as an attribute is.
  const auto [end, error] = std::from_chars(text.data() + sign + 1, text.data() + text.size(), limit);
  if (error != std::errc() || end != text.data() + text.size()) return nullptr;
  const std::string name = text.substr(0, sign);
  if (NodeCondition condition = measure_above(name, limit)) return condition;
  return on_field({name, Mention::Kind::attribute_or_input}, [limit](const NodeField& field) {
    return std::ranges::any_of(field.numbers(), [&](double number) { return number > limit; });
  });
}

/// It is null unless the text ends in an operator, as "holding Where", "before MaxPool" and "X from Pad" do.
NodeCondition Restriction::read_neighbour(const std::string& text) {
  const size_t space = text.rfind(' ');
  if (space == std::string::npos) return nullptr;
  const std::string words = text.substr(0, space);
  const std::string op_type = text.substr(space + 1);
  constexpr std::string_view kFrom = " from";
  if (words != "holding" && words != "before" && !words.ends_with(kFrom)) return nullptr;
  mentions_.push_back({op_type, Mention::Kind::other_operator});
  if (words.ends_with(kFrom)) {
    return on_field({words.substr(0, words.size() - kFrom.size()), Mention::Kind::input},
                    [op_type](const NodeField& field) { return field.comes_from(op_type); });
  }
  return [op_type, is_inside = words == "holding"](const NodeProto& node, Graph& graph) {
    const auto holds_it = [&](const GraphProto* inner) { return has_op(inner->node(), op_type); };
    const auto is_it = [&](const NodeProto* reader) { return is_op(*reader, op_type); };
    return is_inside ? std::ranges::any_of(subgraphs(node), holds_it)
                     : std::ranges::any_of(graph.consumers(output_of(node, 0)), is_it);
  };
}

/// It is null unless the text is such as "mode=edge" or "mode!=edge".
NodeCondition Restriction::read_equation(const std::string& text) {
  const size_t sign = text.find_first_of("!= ");
  const size_t equals = text.find('=');
  if (sign == 0 || equals == std::string::npos || equals != sign + (text[sign] == '!' ? 1 : 0)) return nullptr;
  const std::string value = text.substr(equals + 1);
  return on_field({text.substr(0, sign), Mention::Kind::attribute_or_input, value},
                  [value, wanted = sign == equals](const NodeField& field) { return field.equals(value) == wanted; });
}

NodeCondition Restriction::read_condition(const std::string& text) {
  if (NodeCondition condition = node_condition(text)) return condition;
  if (const FactTest holds = fact_test(text)) {
    return [holds](const NodeProto& node, Graph& graph) {
      return holds(graph.fact(input_of(node, 0))) || holds(graph.fact(output_of(node, 0)));
    };
  }
  for (const auto read : {&Restriction::read_comparison, &Restriction::read_neighbour, &Restriction::read_equation}) {
    if (NodeCondition condition = (this->*read)(text)) return condition;
  }
  const size_t start = text.rfind(' ') + 1;
  const std::string name = text.substr(start);
  const std::string words = text.substr(0, std::max<size_t>(start, 1) - 1);
  if (!name.empty() && name.find_first_of("!=>") == std::string::npos) {
    if (start == 0) return on_field({name, Mention::Kind::any}, &NodeField::is_used);
    if (const FieldTest holds = input_test(words)) return on_field({name, Mention::Kind::input}, holds);
    if (const FieldTest holds = attribute_or_input_test(words)) {
      return on_field({name, Mention::Kind::attribute_or_input}, holds);
    }
  }
  fail(R"({} is nothing that can be avoided; write it like "clip", "mode=edge", "variable C" or "negative steps")",
       quote(text));
}

bool Restriction::applies_to(const NodeProto& node, Graph& graph) const {
  return std::ranges::all_of(conditions_, [&](const NodeCondition& holds) { return holds(node, graph); });
}

}  // namespace scanify
