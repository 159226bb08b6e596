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
  if (const std::optional<Type> type = type_named(words)) return [type](const Fact& fact) { return fact.type == type; };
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
      {"regrouped", &NodeField::has_regrouped},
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

template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

NodeCondition any_size(Measure measure, std::function<bool(int64_t)> holds) {
  return [measure = std::move(measure), holds = std::move(holds)](const NodeProto& node, Graph& graph) {
    return std::ranges::any_of(measure(node, graph),
                               [&](const Size& size) { return !is_known(size) || holds(size.number()); });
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
    if (!is_negated && type_named(condition)) type_ = type_named(condition);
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

/// It is null unless the text is such as "operands" or "W[1]".
Measure Restriction::read_measure(const std::string& text) {
  const size_t bracket = text.find('[');
  if (bracket == std::string::npos || !text.ends_with(']')) return measure_named(text);
  const auto axis = whole_text_as<int64_t>(text.substr(bracket + 1, text.size() - bracket - 2));
  if (!axis) return nullptr;
  const std::string name = text.substr(0, bracket);
  if (name != NodeField::kAnyInput) mentions_.push_back({name, Mention::Kind::input});
  return [name, axis = *axis](const NodeProto& node, Graph& graph) { return NodeField(node, name, graph).sizes(axis); };
}

/// It is null unless the text is such as "hidden_size>63" or "min<-1".
NodeCondition Restriction::read_comparison(const std::string& text) {
  const size_t sign = text.find_first_of("<>");
  const auto limit = sign != std::string::npos ? whole_text_as<double>(text.substr(sign + 1)) : std::nullopt;
  if (!limit) return nullptr;
  const auto is_past = [is_upper = text[sign] == '>'](double number, double bound) {
    return is_upper ? number > bound : number < bound;
  };
  const std::string name = text.substr(0, sign);
  if (const Measure measure = read_measure(name)) {
    return any_size(measure, [=, bound = *limit](int64_t size) { return is_past(static_cast<double>(size), bound); });
  }
  // The limit is rounded as an attribute is.
  const auto rounded = whole_text_as<float>(text.substr(sign + 1));
  if (!rounded) return nullptr;
  return on_field({name, Mention::Kind::attribute_or_input}, [=, bound = *rounded](const NodeField& field) {
    return std::ranges::any_of(field.numbers(), [&](double number) { return is_past(number, bound); });
  });
}

/// It is null unless the text is such as "W[1]%4=0" or "batch%4!=0".
NodeCondition Restriction::read_remainder(const std::string& text) {
  const size_t percent = text.find('%');
  const size_t equals = text.find('=', percent);
  if (equals == std::string::npos) return nullptr;
  const bool wanted = text[equals - 1] != '!';
  const auto divisor = whole_text_as<int64_t>(text.substr(percent + 1, equals - percent - (wanted ? 1 : 2)));
  const auto rest = whole_text_as<int64_t>(text.substr(equals + 1));
  const Measure measure = read_measure(text.substr(0, percent));
  if (!measure || !divisor || !rest || *rest < 0 || *rest >= *divisor) {
    fail(R"({} is no remainder of a size; write it like "W[1]%4=0" or "batch%4!=0")", quote(text));
  }
  return any_size(measure, [=, by = *divisor, left = *rest](int64_t size) { return (size % by == left) == wanted; });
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
  if (text.find_first_of("[<>") < sign) return nullptr;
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
  for (const auto read : {&Restriction::read_comparison, &Restriction::read_remainder, &Restriction::read_neighbour,
                          &Restriction::read_equation}) {
    if (NodeCondition condition = (this->*read)(text)) return condition;
  }
  const size_t start = text.rfind(' ') + 1;
  const std::string name = text.substr(start);
  const std::string words = text.substr(0, std::max<size_t>(start, 1) - 1);
  if (!name.empty() && name.find_first_of("!=<>") == std::string::npos) {
    if (start == 0) return on_field({name, Mention::Kind::any}, &NodeField::is_used);
    if (const FieldTest holds = input_test(words)) return on_field({name, Mention::Kind::input}, holds);
    if (const FieldTest holds = attribute_or_input_test(words)) {
      return on_field({name, Mention::Kind::attribute_or_input}, holds);
    }
  }
  fail(R"({} is nothing that can be avoided; write it like "clip", "mode=edge", "variable C", "W[1]>4" or "W[1]%4=0")",
       quote(text));
}

bool Restriction::applies_to(const NodeProto& node, Graph& graph) const {
  return std::ranges::all_of(conditions_, [&](const NodeCondition& holds) { return holds(node, graph); });
}

}  // namespace scanify
