// Each operator on quantized values becomes the plain operator, on the real numbers that its operands stand for. One
// that gives integers ends in a QuantizeLinear, which its readers then see through.

#include <algorithm>
#include <cstring>
#include <map>

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/passes/to_float/real_values.hpp"
#include "onnx_rewrite/passes/to_float/to_float.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"

namespace onnx_rewrite {
namespace {

/// A node on quantized values, and the factory for the nodes that replace it.
struct QuantizedNode : NodeView {
  NodeFactory& f;

  Value operator[](int index) const { return f.value(input_of(node, index)); }

  /// The operand at `index`, with the scale and the zero point at these places.
  Value real(int index, int scale, int zero_point, std::optional<int64_t> axis = std::nullopt) const {
    return real_values(input_of(node, index), {input_of(node, scale), input_of(node, zero_point), axis}, f);
  }
  /// Most operators list the scale and the zero point right after the integers.
  Value real(int index, std::optional<int64_t> axis = std::nullopt) const {
    return real(index, index + 1, index + 2, axis);
  }

  /// A bias of int32 has the product of the scales of the two operands, which are at 0 and 3.
  Value bias(int index) const {
    if (!(*this)[index]) return {};
    const Value by_first = real_values(input_of(node, index), {.scale = input_of(node, 1)}, f);
    return by_first * (*this)[4];
  }

  /// Quantizes a result by the scale at this place. With no zero point it has the type of the operand at `like`.
  Values quantized(const Value& result, int scale, int like = 0) const {
    const Value zero_point = (*this)[scale + 1] ? (*this)[scale + 1] : f.number(input(like).type, 0);
    return {f.op("QuantizeLinear", {result, (*this)[scale], zero_point})};
  }

  /// The plain operator, with the node's attributes.
  Value plain(const std::string& op_type, Values operands) const {
    if (int_attribute(node, "channels_last", 0) != 0) fail("no plain operator has that layout");
    Attributes attributes(node.attribute().begin(), node.attribute().end());
    std::erase_if(attributes,
                  [](const auto& each) { return each.name() == "channels_last" || each.name() == "opset"; });
    while (!operands.back()) operands.pop_back();
    return f.op(op_type, operands, attributes);
  }
  /// Does the same for the operator that is named after "QLinear".
  Value plain(const Values& operands) const { return plain(node.op_type().substr(std::strlen("QLinear")), operands); }
};

Values dequantize_linear(const QuantizedNode& op) {
  if (int_attribute(op.node, "block_size", 0) != 0) return {};
  if (int_attribute(op.node, "output_dtype", 0) > static_cast<int>(Type::float32)) return {};
  return {op.real(0, int_attribute(op.node, "axis", 1))};
}

Values of_one_operand(const QuantizedNode& op) { return op.quantized(op.plain({op.real(0)}), 3); }
Values of_two_operands(const QuantizedNode& op) { return op.quantized(op.plain({op.real(0), op.real(3)}), 6); }

Values quantized_softmax(const QuantizedNode& op) {
  // The operator changed its meaning at opset 13.
  return (int_attribute(op.node, "opset", 0) < 13) == (op.f.opset() < 13) ? of_one_operand(op) : Values();
}

Values quantized_conv(const QuantizedNode& op) {
  return op.quantized(op.plain({op.real(0), op.real(3, 0), op.bias(8)}), 6);
}

Values quantized_matmul(const QuantizedNode& op) { return op.quantized(op.plain({op.real(0), op.real(3, -1)}), 6); }

Values quantized_gemm(const QuantizedNode& op) {
  const Value weights = op.real(3, int_attribute(op.node, "transB", 0) != 0 ? 0 : 1);
  // The bias is added to the integer sums, so `alpha` scales it too.
  const Value bias = op.bias(6) * op.f.number(Type::float32, float_attribute(op.node, "alpha", 1));
  const Value result = op.plain("Gemm", {op.real(0), weights, bias ? bias : op.f.number(Type::float32, 0)});
  return op[7] ? op.quantized(result, 7) : Values{result};
}

Values quantized_concat(const QuantizedNode& op) {
  Values parts;
  for (int at = 2; at < op.node.input_size(); at += 3) parts.push_back(op.real(at));
  return parts.empty() ? Values() : op.quantized(op.plain(parts), 0, 2);
}

Values quantized_where(const QuantizedNode& op) {
  return op.quantized(op.plain({op[0], op.real(1), op.real(4)}), 7, 1);
}

Values dynamic_matmul(const QuantizedNode& op) { return {op.f.op("MatMul", {op[0], op.real(1, -1)}) + op[4]}; }

Values matmul_to_float(const QuantizedNode& op) {
  return {op.f.op("MatMul", {op.real(0, 2, 4), op.real(1, 3, 5, -1)}) + op[6]};
}

/// Its matrices are transposed, and have a scale for each direction, or for each column of each direction.
Values dynamic_lstm(const QuantizedNode& op) {
  NodeFactory& f = op.f;
  const auto matrices = [&](int index, int scale) {
    const int64_t directions = required(op.input(index).dim(0).if_known());
    if (directions < 1 || directions > 2) fail("its weights have another shape");
    Values each;
    for (int64_t at = 0; at < directions; ++at) {
      const auto part = [&](int operand) { return f.slice(f.folded(input_of(op.node, operand)), 0, at, at + 1); };
      const auto list = [&](int operand) { return f.name_of(f.reshape(part(operand), {-1})); };
      each.push_back(real_values(f.name_of(part(index)), {list(scale), list(scale + 1), -1}, f));
    }
    return f.transpose(f.concat(each, 0), {0, 2, 1});
  };
  Values operands{op[0], matrices(1, 8), matrices(2, 10), op[3], op[4], op[5], op[6], op[7]};
  while (!operands.back()) operands.pop_back();

  // It keeps its name, by which the user knows it.
  NodeProto layer = op.node;
  layer.set_op_type("LSTM");
  layer.clear_domain();
  return f.copy(layer, operands);
}

/// A MatMulInteger or a ConvInteger, which a Cast and this Mul by the scales turn into real numbers. Each operand that
/// was quantized at run time takes its own scale out of the factors.
Values scaled_integer_product(const QuantizedNode& op, int sums_at) {
  const NodeProto* cast = op.scope.producer(input_of(op.node, sums_at));
  const bool is_cast = cast != nullptr && is_op(*cast, "Cast") && op.input(sums_at).type == Type::float32;
  const NodeProto* sums = is_cast ? op.scope.producer(input_of(*cast, 0)) : nullptr;
  if (sums == nullptr || !is_any_op(*sums, {"ConvInteger", "MatMulInteger"})) return {};
  const bool is_conv = is_op(*sums, "ConvInteger");

  std::vector factors{input_of(op.node, 1 - sums_at)};
  if (const NodeProto* both = op.scope.producer(factors[0]); both != nullptr && is_op(*both, "Mul")) {
    factors = {input_of(*both, 0), input_of(*both, 1)};
  }
  const auto take_scale_of = [&](const std::string& integers, bool may_be_a_list) {
    const NodeProto* source = op.scope.producer(integers);
    const auto scale = std::ranges::find_if(factors, [&](const std::string& name) {
      if (source != nullptr && is_op(*source, "DynamicQuantizeLinear")) return name == output_of(*source, 1);
      const std::optional<Tensor> constant = op.scope.constant(name);
      return op.scope.constant(integers) && constant && constant->rank() <= (may_be_a_list ? 1 : 0);
    });
    std::string name = scale != factors.end() ? *scale : "";
    if (!name.empty()) factors.erase(scale);
    return name;
  };
  const auto operand = [&](int at, std::optional<int64_t> axis) {
    const std::string& integers = input_of(*sums, at);
    const bool has_columns = !is_conv && at == 1 && op.scope.fact(integers).rank() > 1;
    return real_values(integers, {take_scale_of(integers, has_columns), input_of(*sums, at + 2), axis}, op.f);
  };
  const Values operands{operand(0, std::nullopt), operand(1, is_conv ? 0 : -1)};
  Value result = op.f.op(is_conv ? "Conv" : "MatMul", operands, {sums->attribute().begin(), sums->attribute().end()});
  for (const std::string& factor : factors) result = result * op.f.value(factor);
  return {result};
}

Values scaled_sums(const QuantizedNode& op) {
  const Values results = scaled_integer_product(op, 0);
  return results.empty() ? scaled_integer_product(op, 1) : results;
}

using Rule = Values (*)(const QuantizedNode&);

Rule rule_to_dequantize(const NodeProto& node) {
  static const std::map<std::string, Rule> rules = {{"DequantizeLinear", dequantize_linear},
                                                    {"DynamicQuantizeLSTM", dynamic_lstm},
                                                    {"DynamicQuantizeMatMul", dynamic_matmul},
                                                    {"MatMulIntegerToFloat", matmul_to_float},
                                                    {"Mul", scaled_sums},
                                                    {"QGemm", quantized_gemm},
                                                    {"QLinearAdd", of_two_operands},
                                                    {"QLinearAveragePool", of_one_operand},
                                                    {"QLinearConcat", quantized_concat},
                                                    {"QLinearConv", quantized_conv},
                                                    {"QLinearGlobalAveragePool", of_one_operand},
                                                    {"QLinearLeakyRelu", of_one_operand},
                                                    {"QLinearMatMul", quantized_matmul},
                                                    {"QLinearMul", of_two_operands},
                                                    {"QLinearSigmoid", of_one_operand},
                                                    {"QLinearSoftmax", quantized_softmax},
                                                    {"QLinearWhere", quantized_where}};
  const auto found = rules.find(node.op_type());
  const bool is_known_domain = is_standard_domain(node.domain()) || node.domain() == "com.microsoft";
  return found != rules.end() && is_known_domain ? found->second : nullptr;
}

}  // namespace

bool is_quantized_operator(const NodeProto& node) {
  const std::string& op_type = node.op_type();
  if (!is_standard_domain(node.domain()) && node.domain() != "com.microsoft") return false;
  return op_type.starts_with("QLinear") || op_type.starts_with("DynamicQuantize") ||
         op_type.find("Integer") != std::string::npos || op_type == "QuantizeLinear" || op_type == "QGemm" ||
         op_type == "QAttention" || op_type == "MatMulNBits";
}

bool dequantize(Editor& editor) {
  bool has_changed = false;
  rewrite_nodes(editor, [&](const Site& site) -> std::optional<Patch> {
    const Rule rule = rule_to_dequantize(site.node);
    if (rule == nullptr) return std::nullopt;
    NodeFactory f(site.graph, label_of(site.node));
    try {
      const Values results = rule({{site.node, f.scope()}, f});
      if (results.empty()) return std::nullopt;
      has_changed = true;
      return replacing(site, results, f);
    } catch (const InputError&) {
      return std::nullopt;
    }
  });
  if (has_changed) editor.prune();
  return has_changed;
}

}  // namespace onnx_rewrite
