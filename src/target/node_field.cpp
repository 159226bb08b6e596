#include "src/target/node_field.hpp"

#include <algorithm>
#include <charconv>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {

bool folds_at_load(const std::string& name, Scope& scope, int nodes_left) {
  const NodeProto* node = scope.producer(name);
  if (node == nullptr || is_op(*node, "Constant")) return scope.constant(name).has_value();
  const Elements elements = traits_of(*node).elements;
  return nodes_left > 0 && elements != Elements::computed && elements != Elements::random &&
         std::ranges::all_of(node->input(), [&](const std::string& input) {
           return input.empty() || folds_at_load(input, scope, nodes_left - 1);
         });
}

NodeField::NodeField(const NodeProto& node, const std::string& name, Graph& graph)
    : graph_(graph), given_(find_attribute(node, name)) {
  static const OperatorForm unknown_form;
  const OperatorForm* known_form = form_of(node.op_type(), graph.editor().opset());
  const OperatorForm& form = known_form != nullptr ? *known_form : unknown_form;
  if (const auto found = form.attributes.find(name); found != form.attributes.end()) attribute_ = found->second;
  for (int at = 0; at < node.input_size(); ++at) {
    const bool matches = name == kAnyInput || (at < std::ssize(form.inputs) && form.inputs[at] == name);
    if (matches && !node.input(at).empty()) inputs_.push_back(node.input(at));
  }
  const auto output = std::ranges::find(form.outputs, name);
  is_read_ =
      output != form.outputs.end() && graph.is_read(output_of(node, static_cast<int>(output - form.outputs.begin())));
}

bool NodeField::is_used() const {
  if (given_ == nullptr) return is_read_ || !inputs_.empty();
  // The schemas give no default for these lists, since their length varies.
  const std::string& name = given_->name();
  const bool is_factor = name == "dilations" || name == "strides";
  if (is_factor || name == "pads" || name == "output_padding" || name.starts_with("scan_")) {
    return std::ranges::count(given_->ints(), is_factor ? 1 : 0) < given_->ints_size();
  }
  return !attribute_.is_default(*given_);
}

bool NodeField::equals(const std::string& text) const {
  const AttributeProto* value = given_ != nullptr || !attribute_.value ? given_ : &*attribute_.value;
  const auto is_it = [&](auto number) {
    decltype(number) wanted{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), wanted);
    return error == std::errc() && end == text.data() + text.size() && number == wanted;
  };
  if (value == nullptr) {
    return std::ranges::any_of(numbers(), [&](double number) { return is_it(static_cast<float>(number)); });
  }
  if (value->type() == AttributeProto::STRINGS) return std::ranges::count(value->strings(), text) > 0;
  if (value->type() == AttributeProto::STRING) return value->s() == text;
  if (value->type() == AttributeProto::INT) return is_it(value->i());
  if (value->type() == AttributeProto::FLOAT) return is_it(value->f());
  return std::ranges::any_of(value->ints(), is_it) || std::ranges::any_of(value->floats(), is_it);
}

bool NodeField::any_input(const std::function<bool(const Fact&)>& holds) const {
  return std::ranges::any_of(inputs_, [&](const std::string& input) { return holds(graph_.fact(input)); });
}

/// Stored weights count as constant behind a DequantizeLinear too.
bool NodeField::is_constant(const std::string& input) const {
  const NodeProto* maker = graph_.producer(input);
  return graph_.constant(maker != nullptr && is_op(*maker, "DequantizeLinear") ? input_of(*maker, 0) : input)
      .has_value();
}

bool NodeField::has_constant() const {
  return std::ranges::any_of(inputs_, [&](const std::string& input) { return is_constant(input); });
}

bool NodeField::has_variable() const {
  return !std::ranges::all_of(inputs_, [&](const std::string& input) { return is_constant(input); });
}

bool NodeField::has_foldable() const {
  return std::ranges::any_of(inputs_, [&](const std::string& input) { return folds_at_load(input, graph_); });
}

bool NodeField::has_regrouped() const {
  return std::ranges::any_of(inputs_, [&](const std::string& input) { return is_regrouped(input, graph_); });
}

Sizes NodeField::sizes(int64_t axis) const {
  Sizes all;
  for (const std::string& input : inputs_) {
    const Fact& fact = graph_.fact(input);
    if (!fact.shape || (-fact.rank() <= axis && axis < fact.rank())) all.push_back(fact.dim(axis));
  }
  return all;
}

bool NodeField::comes_from(const std::string& op_type) const {
  return std::ranges::any_of(inputs_, [&](const std::string& input) {
    const NodeProto* source = graph_.producer(input);
    return source != nullptr && is_op(*source, op_type);
  });
}

std::vector<double> NodeField::numbers() const {
  std::vector<double> values;
  if (given_ != nullptr) {
    values.assign(given_->ints().begin(), given_->ints().end());
    values.insert(values.end(), given_->floats().begin(), given_->floats().end());
    if (given_->has_i()) values.push_back(static_cast<double>(given_->i()));
    if (given_->has_f()) values.push_back(given_->f());
  }
  for (const std::string& input : inputs_) {
    const std::optional<Tensor> constant = graph_.constant(input);
    if (constant) std::ranges::copy(to_reals(*constant), std::back_inserter(values));
  }
  return values;
}

}  // namespace scanify
