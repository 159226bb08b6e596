#include "src/fixed/pairs.hpp"

#include <map>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify::fixed {
namespace {

// The pairs outnumber all other nodes, so their names are short, and the nodes themselves have none.

NodeProto& add_node(Nodes& nodes, const std::string& op_type, const std::vector<std::string>& inputs,
                    const std::string& output) {
  NodeProto& node = *nodes.Add() = make_node(op_type, inputs, output);
  node.clear_name();
  return node;
}

/// The range of a value that is only 0 or 1 ends here at most, with its room.
constexpr double kLargestFlag = 4;

class PairWriter {
 public:
  PairWriter(Graph& graph, const Format& format, const RangesByValue& ranges, const WeightsByKey& weights)
      : graph_(graph), editor_(graph.editor()), format_(format), ranges_(ranges), weights_(weights) {}

  Nodes write() {
    for (const ValueInfoProto& input : editor_.graph().input()) {
      if (is_rounded(input.name())) round(input.name(), input.name(), editor_.names().fresh("r"));
    }
    for (const NodeProto& node : editor_.graph().node()) add(node);
    return std::move(nodes_);
  }

 private:
  bool is_rounded(const std::string& name) {
    return ranges_.contains(name) && graph_.fact(name).type == Type::float32 && !graph_.constant(name);
  }
  /// Tokens may come as floats, and be larger than any in the samples. They are cast and compared as they come.
  bool reads_tokens(const NodeProto& node, const std::string& name) {
    const bool is_a_test = is_any_op(node, {"Cast", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"});
    return is_a_test && !is_activation(output_of(node, 0), graph_) && graph_.producer(name) == nullptr &&
           is_rounded(name) && ranges_.at(name).is_whole && ranges_.at(name).magnitude() > kLargestFlag;
  }
  Grid grid_of(const std::string& name) const { return format_.grid_for(ranges_.at(name)); }

  /// From now on the readers of `name` read `result`, which is `value` on the grid of `name`.
  void round(const std::string& name, const std::string& value, const std::string& result) {
    add_pair(value, result, grid_of(name), format_, editor_, nodes_);
    rounded_[name] = result;
  }

  void add(const NodeProto& node) {
    NodeProto copy = node;
    for (std::string& input : *copy.mutable_input()) {
      if (!reads_tokens(node, input)) input = renamed(input, rounded_);
    }
    const bool gives_a_constant = graph_.constant(output_of(node, 0)).has_value();
    if (!gives_a_constant && !is_layer(node) && subgraphs(node).empty()) store_constants_as_integers(node, copy);

    // An output of the model keeps its name, which so moves behind the pair.
    for (std::string& output : *copy.mutable_output()) {
      if (is_rounded(output) && graph_.is_output(output)) output = editor_.names().fresh(output + "/unrounded");
    }
    *nodes_.Add() = copy;
    for (int at = 0; at < node.output_size(); ++at) {
      const std::string& name = node.output(at);
      if (is_rounded(name)) round(name, copy.output(at), name == copy.output(at) ? editor_.names().fresh("r") : name);
    }
  }

  void store_constants_as_integers(const NodeProto& node, NodeProto& copy) {
    const std::optional<Product> product = read_product(node, graph_);
    for (int at = 0; at < node.input_size(); ++at) {
      const std::string& name = node.input(at);
      const std::optional<Tensor> constant = graph_.constant(name);
      if (!constant || constant->type() != Type::float32 || is_setting(node, at)) continue;
      if (product && at == 1) {
        const RoundedWeights& weights = weights_.at(product->key);
        copy.set_input(at, dequantized(name, weights.values, weights.scales, 0, product->channel_axis));
      } else if (product && product->bias) {
        if (format_.has_integer_biases) copy.set_input(at, bias_of(node, *product->bias, weights_.at(product->key)));
      } else {
        copy.set_input(at, plain_constant(name, *constant, node));
      }
    }
  }

  std::string bias_of(const NodeProto& node, const Tensor& bias, const RoundedWeights& weights) {
    const float input_scale = grid_of(node.input(0)).scale;
    std::vector<double> values = to_reals(bias);
    std::vector<float> scales;
    for (double& value : values) {
      scales.push_back(input_scale * weights.scales[scales.size() % weights.scales.size()]);
      value = std::round(value / scales.back());
    }
    if (weights.scales.size() == 1) scales.resize(1);
    return dequantized(node.input(2), real_tensor(Type::int32, values, bias.shape()), scales, 0, 0);
  }

  std::string plain_constant(const std::string& name, Tensor constant, const NodeProto& reader) {
    if (const std::string& result = output_of(reader, 0);
        is_rounded(result) && keeps_a_divisor_from_zero(reader, graph_)) {
      const double floor = std::max<double>(to_reals(constant)[0], grid_of(result).scale);
      constant = real_tensor(Type::float32, {floor}, constant.shape());
    }
    const Grid grid = grid_of_constant(name, constant, reader);
    return dequantized(name, format_.quantized(constant, grid), {grid.scale}, grid.zero_point, 0);
  }

  Grid grid_of_constant(const std::string& name, const Tensor& constant, const NodeProto& reader) {
    if (ranges_.contains(name)) return grid_of(name);
    // A value can equal the constant only if both are rounded alike.
    const std::string& other = other_operand(reader, name);
    if (is_op(reader, "Equal") && is_rounded(other) && !reads_tokens(reader, other)) return grid_of(other);
    return format_.grid_for(Range::of(constant));
  }

  /// Equal constants get one node.
  std::string dequantized(const std::string& name, const Tensor& integers, const std::vector<float>& scales,
                          int zero_point, int64_t axis) {
    const Shape shape = scales.size() > 1 ? Shape{std::ssize(scales)} : Shape();
    ConstantPool& constants = editor_.constants();
    const std::vector<std::string> inputs{constants.add(integers, name),
                                          constants.add(float_tensor(scales, shape), "s"),
                                          constants.add(scalar(integers.type(), zero_point).broadcast(shape), "z")};
    std::string& result = dequantized_[{inputs, axis}];
    if (!result.empty()) return result;
    result = editor_.names().fresh("r");
    NodeProto& node = add_node(nodes_, "DequantizeLinear", inputs, result);
    if (scales.size() > 1) set_attribute(node, int_attr("axis", axis));
    return result;
  }

  Graph& graph_;
  Editor& editor_;
  const Format& format_;
  const RangesByValue& ranges_;
  const WeightsByKey& weights_;
  Nodes nodes_;
  Renames rounded_;
  std::map<std::pair<std::vector<std::string>, int64_t>, std::string> dequantized_;
};

}  // namespace

void add_pair(const std::string& value, const std::string& result, const Grid& grid, const Format& format,
              Editor& editor, Nodes& nodes) {
  const std::string scale = editor.constants().add(scalar(Type::float32, grid.scale), "s");
  const std::string zero_point = editor.constants().add(scalar(format.type, grid.zero_point), "z");
  const std::string integers = editor.names().fresh("q");
  add_node(nodes, "QuantizeLinear", {value, scale, zero_point}, integers);
  add_node(nodes, "DequantizeLinear", {integers, scale, zero_point}, result);
}

void add_pairs(Editor& editor, const Format& format, const RangesByValue& ranges, const WeightsByKey& weights) {
  Nodes nodes = [&] {
    Graph graph(editor);
    return PairWriter(graph, format, ranges, weights).write();
  }();
  *editor.graph().mutable_node() = std::move(nodes);
  editor.prune();
}

}  // namespace scanify::fixed
