#include "src/target/restriction.hpp"

#include <algorithm>
#include <charconv>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/spellings/spelling.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// Stands for each of a node's inputs.
constexpr std::string_view kAnyInput = "operand";

/// What a node has under one of the names in its operator's specification.
struct Named {
  Named(const NodeProto& node, const std::string& name, Graph& graph)
      : graph(graph), given(find_attribute(node, name)) {
    const OperatorForm form = form_of(node.op_type(), graph.editor().opset()).value_or(OperatorForm());
    if (const auto found = form.attributes.find(name); found != form.attributes.end()) attribute = found->second;
    for (int at = 0; at < node.input_size(); ++at) {
      const bool matches = name == kAnyInput || (at < std::ssize(form.inputs) && form.inputs[at] == name);
      if (matches && !node.input(at).empty()) inputs.push_back(node.input(at));
    }
    const auto output = std::ranges::find(form.outputs, name);
    is_read =
        output != form.outputs.end() && graph.is_read(output_of(node, static_cast<int>(output - form.outputs.begin())));
  }

  bool is_used() const {
    // Each entry of these lists has a default of its own.
    const auto is_plain = [&](int64_t entry) {
      return entry == (given->name() == "dilations" || given->name() == "strides" ? 1 : 0);
    };
    const bool is_plain_list = given != nullptr && !given->ints().empty() && given->name() != "axes" &&
                               std::ranges::all_of(given->ints(), is_plain);
    return is_read || !inputs.empty() || (given != nullptr && !attribute.is_default(*given) && !is_plain_list);
  }

  bool equals(const std::string& text) const {
    const AttributeProto* value = given != nullptr || !attribute.value ? given : &*attribute.value;
    if (value == nullptr) return false;
    return value->type() == AttributeProto::INT ? std::to_string(value->i()) == text : value->s() == text;
  }

  /// Stored weights count as constant behind a DequantizeLinear too.
  bool is_constant(const std::string& input) const {
    const NodeProto* maker = graph.producer(input);
    return graph.constant(maker != nullptr && is_op(*maker, "DequantizeLinear") ? input_of(*maker, 0) : input)
        .has_value();
  }

  bool has_constant() const {
    return std::ranges::any_of(inputs, [&](const std::string& input) { return is_constant(input); });
  }
  bool has_variable() const {
    return !std::ranges::all_of(inputs, [&](const std::string& input) { return is_constant(input); });
  }

  /// Of an attribute, or of an input that is constant.
  std::vector<double> numbers() const {
    std::vector<double> values;
    if (given != nullptr) values.assign(given->ints().begin(), given->ints().end());
    if (given != nullptr && given->has_i()) values.push_back(static_cast<double>(given->i()));
    for (const std::string& input : inputs) {
      if (const std::optional<Tensor> constant = graph.constant(input))
        std::ranges::copy(to_reals(*constant), std::back_inserter(values));
    }
    return values;
  }

  bool has_negative() const {
    return std::ranges::any_of(numbers(), [](double value) { return value < 0; });
  }
  bool has_several() const { return numbers().size() > 1; }

  /// For pads: whether those before the axes differ from those after.
  bool is_uneven() const {
    const std::vector<double> pads = numbers();
    return !std::equal(pads.begin() + (std::ssize(pads) / 2), pads.end(), pads.begin());
  }

  bool has_int32() const {
    return std::ranges::any_of(inputs, [&](const std::string& input) { return graph.fact(input).type == Type::int32; });
  }
  bool has_matrix() const {
    return std::ranges::any_of(inputs, [&](const std::string& input) { return graph.fact(input).rank() > 1; });
  }

  bool has_scalar() const {
    return std::ranges::any_of(inputs, [&](const std::string& input) { return graph.fact(input).rank() == 0; });
  }

  Graph& graph;
  const AttributeProto* given;
  OperatorForm::Attribute attribute;
  std::vector<std::string> inputs;
  bool is_read = false;
};

/// Whether the value comes from a Clip that keeps it within ±kTanhIsOne.
bool is_clipped(const std::string& name, Scope& scope) {
  const NodeProto* clip = scope.producer(name);
  const auto is_near = [&](int index, std::string_view attribute) {
    const std::optional<Tensor> bound = scope.constant(input_of(*clip, index));
    return std::abs(bound && bound->size() == 1 ? to_reals(*bound)[0] : float_attribute(*clip, attribute, INFINITY)) <=
           kTanhIsOne;
  };
  return clip != nullptr && is_op(*clip, "Clip") && is_near(1, "min") && is_near(2, "max");
}

bool has_free_size(const NodeProto& node, Graph& graph) { return !graph.fact(input_of(node, 0)).fixed_shape(); }

/// Of operands that are not constant.
bool broadcasts(const NodeProto& node, Graph& graph) {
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

using Test = std::function<bool(const NodeProto&, Graph&)>;

/// For "rank 3", and "rank 5+". Null for any other text.
Test rank_test(std::string_view text) {
  if (!text.starts_with("rank ")) return nullptr;
  int64_t rank = 0;
  const auto [end, error] = std::from_chars(text.data() + text.find(' ') + 1, text.data() + text.size(), rank);
  const std::string_view rest(end, text.data() + text.size());
  if (error != std::errc() || !(rest.empty() || rest == "+")) return nullptr;
  return [rank, or_more = !rest.empty()](const NodeProto& node, Graph& graph) {
    const auto has_it = [&](const std::string& name) { return or_more ? graph.fact(name).rank() >= rank : graph.fact(name).rank() == rank; };
    return has_it(input_of(node, 0)) || has_it(output_of(node, 0));
  };
}

/// Null unless the text speaks of a node as a whole.
Test test_of_whole_node(const std::string& text) {
  if (text == "free sizes") return has_free_size;
  if (text == "constants beyond channels") return has_constant_beyond_channels;
  if (text == "outer values") return reads_outer_values;
  if (text == "broadcasting") return broadcasts;
  if (text == "large values")
    return [](const NodeProto& node, Graph& graph) { return !is_clipped(input_of(node, 0), graph); };
  for (int number = 1; number <= static_cast<int>(Type::bfloat16); ++number) {
    const auto type = static_cast<Type>(number);
    if (text != name_of(type)) continue;
    return [type](const NodeProto& node, Graph& graph) {
      return graph.fact(input_of(node, 0)).type == type || graph.fact(output_of(node, 0)).type == type;
    };
  }
  return rank_test(text);
}

}  // namespace

Restriction::Restriction(std::string text) : text_(std::move(text)), test_(test_of_whole_node(text_)) {
  if (test_) return;
  static const std::map<std::string, bool (Named::*)() const> by_first_word = {
      {"", &Named::is_used},           {"constant ", &Named::has_constant}, {"negative ", &Named::has_negative},
      {"scalar ", &Named::has_scalar}, {"several ", &Named::has_several},   {"uneven ", &Named::is_uneven},
      {"int32 ", &Named::has_int32},   {"nested ", &Named::has_matrix},     {"variable ", &Named::has_variable}};
  const size_t start = text_.find(' ') + 1;
  const size_t sign = text_.find('=');
  const auto word = by_first_word.find(text_.substr(0, start));
  if (word == by_first_word.end() || start == text_.size() || (start > 0 && sign != std::string::npos)) {
    fail(R"({} is nothing that can be avoided; write it like "clip", "mode=edge", "variable C" or "negative steps")",
         quote(text_));
  }
  const std::string name = text_.substr(start, sign);
  if (name != kAnyInput) subject_ = name;
  if (sign == std::string::npos) {
    test_ = [name, holds = word->second](const NodeProto& node, Graph& graph) {
      return (Named(node, name, graph).*holds)();
    };
  } else {
    test_ = [name, value = text_.substr(sign + 1)](const NodeProto& node, Graph& graph) {
      return Named(node, name, graph).equals(value);
    };
  }
}

}  // namespace scanify
