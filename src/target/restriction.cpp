#include "src/target/restriction.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "onnx_rewrite/spellings/spelling.hpp"
#include "src/target/subject.hpp"

namespace scanify {
namespace {

// The conditions on a node as a whole.

/// Whether its input comes from no Clip that keeps it within ±kTanhIsOne.
bool may_get_large_values(const NodeProto& node, Graph& graph) {
  const NodeProto* clip = graph.producer(input_of(node, 0));
  const auto is_near = [&](int index, std::string_view attribute) {
    const std::optional<Tensor> bound = graph.constant(input_of(*clip, index));
    return std::abs(bound && bound->size() == 1 ? to_reals(*bound)[0] : float_attribute(*clip, attribute, INFINITY)) <=
           kTanhIsOne;
  };
  return clip == nullptr || !is_op(*clip, "Clip") || !is_near(1, "min") || !is_near(2, "max");
}

bool reads_joined_columns(const NodeProto& node, Graph& graph) {
  const NodeProto* before = graph.producer(input_of(node, 0));
  if (before == nullptr || !is_op(*before, "Concat")) return false;
  const int64_t axis = int_attribute(*before, "axis", 0);
  return axis == -1 || axis == graph.fact(node.input(0)).rank() - 1;
}

bool reads_free_sizes(const NodeProto& node, Graph& graph) { return !graph.fact(input_of(node, 0)).fixed_shape(); }

bool has_unequal_ranks(const NodeProto& node, Graph& graph) {
  const auto differs = [&](const std::string& input) {
    return graph.fact(input).rank() != graph.fact(node.input(0)).rank();
  };
  return std::ranges::any_of(node.input(), differs);
}

bool broadcasts(const NodeProto& node, Graph& graph) {
  if (is_op(node, "MatMul")) {
    std::vector<Sizes> batches;  // One matrix for all is no broadcast.
    for (const std::string& input : node.input()) {
      Sizes sizes = graph.fact(input).shape.value_or(Sizes());
      sizes.resize(std::max<size_t>(sizes.size(), 2) - 2);
      if (product_of(sizes) != 1) batches.push_back(sizes);
    }
    return batches.size() == 2 && batches[0] != batches[1];
  }
  const std::optional<Sizes> shape = graph.fact(output_of(node, 0)).shape;
  return std::ranges::any_of(node.input(), [&](const std::string& input) {
    return !graph.constant(input) && (!shape || graph.fact(input).shape != shape);
  });
}

bool has_constant_beyond_channels(const NodeProto& node, Graph& graph) {
  return std::ranges::any_of(node.input(), [&](const std::string& input) {
    return graph.constant(input) && !is_for_each_channel(graph.fact(input), graph.fact(output_of(node, 0)));
  });
}

/// Whether a subgraph of the node reads anything but constants from around it.
bool reads_outer_values(const NodeProto& node, Graph& graph) {
  const std::vector<std::string> all = reads(node);
  const auto own = std::ranges::count_if(node.input(), [](const std::string& input) { return !input.empty(); });
  return std::any_of(all.begin() + own, all.end(), [&](const std::string& name) { return !graph.stored(name); });
}

// The conditions that a word before a name stands for.

using FactTest = std::function<bool(const Fact&)>;
using SubjectTest = std::function<bool(const Subject&)>;

/// For a type such as "float64", and for "rank 3" and "rank 5+". Null for any other words.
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

bool has_uneven_halves(const Subject& pads) {
  const std::vector<double> all = pads.numbers();
  return !std::equal(all.begin() + (std::ssize(all) / 2), all.end(), all.begin());
}

SubjectTest any_number(bool (*holds)(double)) {
  return [holds](const Subject& it) { return std::ranges::any_of(it.numbers(), holds); };
}

/// Null for words that mean nothing.
SubjectTest subject_test(const std::string& words) {
  static const std::map<std::string, SubjectTest> tests = {
      {"", &Subject::is_used},
      {"absent", &Subject::is_absent},
      {"constant", &Subject::has_constant},
      {"variable", &Subject::has_variable},
      {"negative", any_number([](double number) { return number < 0; })},
      {"fractional", any_number([](double number) { return number != std::floor(number); })},
      {"several", [](const Subject& it) { return it.numbers().size() > 1; }},
      {"uneven", has_uneven_halves}};
  if (const auto found = tests.find(words); found != tests.end()) return found->second;
  const FactTest holds = fact_test(words);
  return holds ? [holds](const Subject& it) { return it.any_input(holds); } : SubjectTest();
}

/// Null unless the text speaks of a node as a whole.
Restriction::Test node_test(const std::string& text) {
  static const std::map<std::string, Restriction::Test> tests = {
      {"broadcasting", broadcasts},           {"constants beyond channels", has_constant_beyond_channels},
      {"free sizes", reads_free_sizes},       {"joined columns", reads_joined_columns},
      {"large values", may_get_large_values}, {"outer values", reads_outer_values},
      {"unequal ranks", has_unequal_ranks}};
  if (const auto found = tests.find(text); found != tests.end()) return found->second;
  if (constexpr std::string_view kHolding = "holding "; text.starts_with(kHolding)) {
    return [op_type = text.substr(kHolding.size())](const NodeProto& node, Graph& /*graph*/) {
      return std::ranges::any_of(subgraphs(node),
                                 [&](const GraphProto* inner) { return has_op(inner->node(), op_type); });
    };
  }
  const FactTest holds = fact_test(text);
  if (!holds) return nullptr;
  return [holds](const NodeProto& node, Graph& graph) {
    return holds(graph.fact(input_of(node, 0))) || holds(graph.fact(output_of(node, 0)));
  };
}

}  // namespace

Restriction::Restriction(std::string text) : text_(std::move(text)) {
  constexpr std::string_view kAnd = " and ";
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + kAnd.size()) {
    end = text_.find(kAnd, start);
    conditions_.push_back(read_condition(text_.substr(start, end - start)));
  }
}

/// Null unless the text is such as "hidden_size>63".
Restriction::Test Restriction::read_comparison(const std::string& text) {
  const size_t sign = text.find('>');
  if (sign == std::string::npos) return nullptr;
  float limit = 0;  // Rounded as an attribute is.
  const auto [end, error] = std::from_chars(text.data() + sign + 1, text.data() + text.size(), limit);
  if (error != std::errc() || end != text.data() + text.size()) return nullptr;
  const std::string name = text.substr(0, sign);
  if (name == "length" || name == "batch") {
    return [limit, is_length = name == "length"](const NodeProto& node, Graph& graph) {
      const bool is_first_axis = is_length == (int_attribute(node, "layout", 0) == 0);
      const Size size = graph.fact(input_of(node, 0)).dim(is_first_axis ? 0 : 1);
      return is_known(size) ? static_cast<float>(size.number()) > limit : is_length;
    };
  }
  subjects_.push_back(name);
  return [name, limit](const NodeProto& node, Graph& graph) {
    return std::ranges::any_of(Subject(node, name, graph).numbers(), [&](double number) { return number > limit; });
  };
}

Restriction::Test Restriction::read_condition(const std::string& text) {
  if (Test test = node_test(text)) return test;
  if (Test test = read_comparison(text)) return test;
  const size_t start = text.rfind(' ') + 1;
  const size_t sign = text.find_first_of("!=");
  const std::string name = text.substr(start, sign - start);
  SubjectTest holds = subject_test(text.substr(0, std::max<size_t>(start, 1) - 1));
  if (sign != std::string::npos) {
    const size_t equals = text.find('=');
    holds = [value = text.substr(equals + 1), wanted = sign == equals](const Subject& it) {
      return it.equals(value) == wanted;
    };
    if (start > 0 || equals > sign + 1) holds = nullptr;
  }
  if (!holds || name.empty()) {
    fail(R"({} is nothing that can be avoided; write it like "clip", "mode=edge", "variable C" or "negative steps")",
         quote(text));
  }
  if (name != Subject::kAnyInput) subjects_.push_back(name);
  return [name, holds](const NodeProto& node, Graph& graph) { return holds(Subject(node, name, graph)); };
}

bool Restriction::applies_to(const NodeProto& node, Graph& graph) const {
  return std::ranges::all_of(conditions_, [&](const Test& holds) { return holds(node, graph); });
}

}  // namespace scanify
