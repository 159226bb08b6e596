#include "onnx_rewrite/graph/node.hpp"

#include <algorithm>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/model.hpp"

namespace onnx_rewrite {
namespace {

const std::string& name_at(const Repeated<std::string>& names, int index) {
  static const std::string absent;
  return index < names.size() ? names.Get(index) : absent;
}

void set_name_at(Repeated<std::string>& names, int index, const std::string& name) {
  while (names.size() <= index) names.Add();
  names[index] = name;
}

AttributeProto typed_attribute(const std::string& name, AttributeProto::AttributeType type) {
  AttributeProto attribute;
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

}  // namespace

bool is_op(const NodeProto& node, std::string_view op_type) {
  return node.op_type() == op_type && is_standard_domain(node.domain());
}

bool is_any_op(const NodeProto& node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::any_of(op_types, [&](std::string_view op_type) { return is_op(node, op_type); });
}

const std::string& input_of(const NodeProto& node, int index) { return name_at(node.input(), index); }

const std::string& output_of(const NodeProto& node, int index) { return name_at(node.output(), index); }

const std::string& other_operand(const NodeProto& node, const std::string& name) {
  return input_of(node, name == input_of(node, 0) ? 1 : 0);
}

void set_input(NodeProto& node, int index, const std::string& name) { set_name_at(*node.mutable_input(), index, name); }

void set_output(NodeProto& node, int index, const std::string& name) {
  set_name_at(*node.mutable_output(), index, name);
}

std::string label_of(const NodeProto& node) {
  if (!node.name().empty()) return node.name();
  for (const std::string& output : node.output()) {
    if (!output.empty()) return output;
  }
  return node.op_type();
}

std::string node_text(const NodeProto& node) {
  return fmt::format("{} {}", printable(node.op_type()), quote(label_of(node)));
}

std::string operation_of(const NodeProto& node) {
  NodeProto operation;
  operation.set_op_type(node.op_type());
  if (!is_standard_domain(node.domain())) operation.set_domain(node.domain());
  for (const std::string& output : node.output()) operation.add_output(output.empty() ? "" : "present");
  *operation.mutable_attribute() = node.attribute();
  std::sort(operation.mutable_attribute()->pointer_begin(), operation.mutable_attribute()->pointer_end(),
            [](const AttributeProto* a, const AttributeProto* b) { return a->name() < b->name(); });
  return operation.SerializeAsString();
}

const AttributeProto* find_attribute(const NodeProto& node, std::string_view name) {
  for (const AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

int64_t int_attribute(const NodeProto& node, std::string_view name, int64_t fallback) {
  const AttributeProto* attribute = find_attribute(node, name);
  return attribute != nullptr ? attribute->i() : fallback;
}

float float_attribute(const NodeProto& node, std::string_view name, float fallback) {
  const AttributeProto* attribute = find_attribute(node, name);
  return attribute != nullptr ? attribute->f() : fallback;
}

std::string string_attribute(const NodeProto& node, std::string_view name, const std::string& fallback) {
  const AttributeProto* attribute = find_attribute(node, name);
  return attribute != nullptr ? attribute->s() : fallback;
}

std::optional<Ints> ints_attribute(const NodeProto& node, std::string_view name) {
  const AttributeProto* attribute = find_attribute(node, name);
  if (attribute == nullptr) return std::nullopt;
  return Ints(attribute->ints().begin(), attribute->ints().end());
}

int64_t listed_int(const NodeProto& node, std::string_view name, int64_t index) {
  const AttributeProto* attribute = find_attribute(node, name);
  return attribute != nullptr && index < attribute->ints_size() ? attribute->ints(static_cast<int>(index)) : 0;
}

Ints permutation_of(const NodeProto& transpose, int64_t rank) {
  const Ints axes = first_numbers(rank);
  return ints_attribute(transpose, "perm").value_or(Ints(axes.rbegin(), axes.rend()));
}

const GraphProto& graph_attribute(const NodeProto& node, std::string_view name) {
  const AttributeProto* attribute = find_attribute(node, name);
  if (attribute == nullptr || !attribute->has_g()) fail("it has no {}", name);
  return attribute->g();
}

AttributeProto int_attr(const std::string& name, int64_t value) {
  AttributeProto attribute = typed_attribute(name, AttributeProto::INT);
  attribute.set_i(value);
  return attribute;
}

AttributeProto ints_attr(const std::string& name, const Ints& values) {
  AttributeProto attribute = typed_attribute(name, AttributeProto::INTS);
  attribute.mutable_ints()->Add(values.begin(), values.end());
  return attribute;
}

AttributeProto float_attr(const std::string& name, float value) {
  AttributeProto attribute = typed_attribute(name, AttributeProto::FLOAT);
  attribute.set_f(value);
  return attribute;
}

AttributeProto floats_attr(const std::string& name, const std::vector<float>& values) {
  AttributeProto attribute = typed_attribute(name, AttributeProto::FLOATS);
  attribute.mutable_floats()->Add(values.begin(), values.end());
  return attribute;
}

AttributeProto string_attr(const std::string& name, const std::string& value) {
  AttributeProto attribute = typed_attribute(name, AttributeProto::STRING);
  attribute.set_s(value);
  return attribute;
}

AttributeProto strings_attr(const std::string& name, const std::vector<std::string>& values) {
  AttributeProto attribute = typed_attribute(name, AttributeProto::STRINGS);
  attribute.mutable_strings()->Add(values.begin(), values.end());
  return attribute;
}

AttributeProto graph_attr(const std::string& name, GraphProto graph) {
  AttributeProto attribute = typed_attribute(name, AttributeProto::GRAPH);
  *attribute.mutable_g() = std::move(graph);
  return attribute;
}

void remove_attribute(NodeProto& node, std::string_view name) {
  remove_where(*node.mutable_attribute(), [&](const AttributeProto& attribute) { return attribute.name() == name; });
}

void set_attribute(NodeProto& node, AttributeProto attribute) {
  remove_attribute(node, attribute.name());
  *node.add_attribute() = std::move(attribute);
}

NodeProto make_node(const std::string& op_type, const std::vector<std::string>& inputs, const std::string& output) {
  NodeProto node;
  node.set_op_type(op_type);
  node.set_name(output);
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  node.add_output(output);
  return node;
}

}  // namespace onnx_rewrite
