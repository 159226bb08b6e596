#pragma once

// Reading and making single nodes.

#include <optional>
#include <string>
#include <vector>

#include "onnx_rewrite/proto.hpp"
#include "onnx_rewrite/tensor/tensor.hpp"

namespace onnx_rewrite {

/// Whether the node is this standard operator, or one of these.
bool is_op(const NodeProto& node, std::string_view op_type);
bool is_any_op(const NodeProto& node, std::initializer_list<std::string_view> op_types);

/// The name is empty if the optional operand is absent.
const std::string& input_of(const NodeProto& node, int index);
const std::string& output_of(const NodeProto& node, int index);
/// For a node of two operands, this is the one beside `name`.
const std::string& other_operand(const NodeProto& node, const std::string& name);

/// The operands before it that the node lacks become absent ones.
void set_input(NodeProto& node, int index, const std::string& name);
void set_output(NodeProto& node, int index, const std::string& name);

/// What a user calls the node: its name or, lacking one, its first output.
std::string label_of(const NodeProto& node);
/// How a message names the node, such as "Conv 'encoder/conv1'".
std::string node_text(const NodeProto& node);

/// A text that two nodes share exactly if they have the same operator, the same attributes and the same outputs
/// present. They then compute the same from the same operands.
std::string operation_of(const NodeProto& node);

const AttributeProto* find_attribute(const NodeProto& node, std::string_view name);
int64_t int_attribute(const NodeProto& node, std::string_view name, int64_t fallback);
float float_attribute(const NodeProto& node, std::string_view name, float fallback);
std::string string_attribute(const NodeProto& node, std::string_view name, const std::string& fallback);
std::optional<Ints> ints_attribute(const NodeProto& node, std::string_view name);
/// One entry of a list attribute, or 0 if the node has no such entry.
int64_t listed_int(const NodeProto& node, std::string_view name, int64_t index);
/// Gives the order of axes of a Transpose whose operand has this rank.
Ints permutation_of(const NodeProto& transpose, int64_t rank);
/// Fails if there is none.
const GraphProto& graph_attribute(const NodeProto& node, std::string_view name);

AttributeProto int_attr(const std::string& name, int64_t value);
AttributeProto ints_attr(const std::string& name, const Ints& values);
AttributeProto float_attr(const std::string& name, float value);
AttributeProto floats_attr(const std::string& name, const std::vector<float>& values);
AttributeProto string_attr(const std::string& name, const std::string& value);
AttributeProto strings_attr(const std::string& name, const std::vector<std::string>& values);
AttributeProto graph_attr(const std::string& name, GraphProto graph);

void remove_attribute(NodeProto& node, std::string_view name);
void set_attribute(NodeProto& node, AttributeProto attribute);

/// A node that is named after its output.
NodeProto make_node(const std::string& op_type, const std::vector<std::string>& inputs, const std::string& output);

}  // namespace onnx_rewrite
