#include "src/import/layer/layer.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/layer/attributes.hpp"

namespace scanify {
namespace {

constexpr int64_t kMaxHiddenSize = int64_t{1} << 28;

void read_operands(const NodeProto& node, Layer& layer) {
  const int states = layer.states();
  const int float_inputs = layer.cell == Cell::lstm ? 8 : 6;
  if (node.input_size() > float_inputs + (layer.is_8_bit ? 4 : 0) || node.output_size() > 1 + states) {
    fail("it has more inputs or outputs than the operator takes");
  }
  const auto required = [&](int index, std::string_view role) {
    if (input_of(node, index).empty()) fail("its input {} is missing", role);
    return node.input(index);
  };
  layer.x = required(0, "X");
  layer.w = required(1, "W");
  layer.r = required(2, "R");
  layer.bias = input_of(node, 3);
  layer.lengths = input_of(node, 4);
  layer.peepholes = input_of(node, 7);
  layer.y = output_of(node, 0);
  for (int state = 0; state < states; ++state) {
    layer.initial_states.push_back(input_of(node, kFirstStateInput + state));
    layer.last_states.push_back(output_of(node, kFirstStateOutput + state));
  }
  if (layer.is_8_bit) {
    layer.w_quantization = {required(8, "W_scale"), required(9, "W_zero_point")};
    layer.r_quantization = {required(10, "R_scale"), required(11, "R_zero_point")};
  }
}

Type common_type(const Layer& layer, Scope& scope) {
  std::vector<std::string> names = {layer.x, layer.bias, layer.peepholes};
  names.insert(names.end(), layer.initial_states.begin(), layer.initial_states.end());
  if (!layer.is_8_bit) names.insert(names.end(), {layer.w, layer.r});
  Type type = layer.is_8_bit ? Type::float32 : Type::unknown;
  for (const std::string& name : names) {
    const Type own = scope.fact(name).type;
    if (type == Type::unknown) type = own;
    if (own != Type::unknown && own != type) {
      fail("{} is {}, but the layer is {}", quote(name), name_of(own), name_of(type));
    }
  }
  if (type == Type::unknown) {
    fail("its element type is unknown; declare the type of {} in value_info", quote(layer.x));
  }
  if (!is_floating(type)) fail("its operands are {}; they must be floating-point", name_of(type));
  return type;
}

/// No schema checks these, since the operator is ONNX Runtime's own.
void check_8_bit_types(const Layer& layer, Scope& scope) {
  const auto expect = [&](const std::string& name, std::initializer_list<Type> allowed, std::string_view text) {
    const Type type = scope.fact(name).type;
    if (type == Type::unknown || std::ranges::count(allowed, type) > 0) return;
    fail("{} is {}, but must be {}; quantize the model again", quote(name), name_of(type), text);
  };
  for (const std::string& name : {layer.w, layer.r, layer.w_quantization.zero_point, layer.r_quantization.zero_point}) {
    expect(name, {Type::int8, Type::uint8}, "int8 or uint8");
  }
  for (const std::string& name :
       {layer.w_quantization.scale, layer.r_quantization.scale, layer.y, layer.last_states[0], layer.last_states[1]}) {
    expect(name, {Type::float32}, name_of(Type::float32));
  }
}

/// Checks the operands' shapes against each other, and learns the sizes from them.
class ShapeCheck {
 public:
  ShapeCheck(Layer& layer, Scope& scope, bool always_runs) : layer_(layer), scope_(scope), always_runs_(always_runs) {}

  void run() {
    const int64_t inner_axis = layer_.is_8_bit ? 1 : 2;
    if (!is_known(layer_.hidden_size)) layer_.hidden_size = size_of(layer_.r, inner_axis);
    layer_.input_size = size_of(layer_.w, inner_axis);
    if (const int64_t hidden = layer_.hidden_size.if_known().value_or(1); hidden < 1 || hidden > kMaxHiddenSize) {
      fail("its hidden size is {}; it must be from 1 to {}", hidden, kMaxHiddenSize);
    }
    expect_weights("W", layer_.w, layer_.input_size, layer_.w_quantization);
    expect_weights("R", layer_.r, layer_.hidden_size, layer_.r_quantization);
    expect("B", layer_.bias, {layer_.directions(), hidden_times(2 * layer_.gates())});
    expect("P", layer_.peepholes, {layer_.directions(), hidden_times(3)});
    expect("X", layer_.x, {kUnknown, kUnknown, layer_.input_size});

    const Size batch = always_runs_ ? size_of(layer_.x, layer_.batch_axis()) : kUnknown;
    for (size_t at = 0; at < layer_.initial_states.size(); ++at) {
      const std::string& state = layer_.initial_states[at];
      expect("initial_" + state_name(at), state,
             layer_.state_shape(size_of(state, layer_.batch_axis()) == 1 ? 1 : batch));
    }
    expect("sequence_lens", layer_.lengths, {batch});
    check_lengths();
  }

 private:
  Size size_of(const std::string& name, int64_t axis) {
    const Size size = scope_.fact(name).dim(axis);
    return is_known(size) ? size : kUnknown;
  }

  Size hidden_times(int64_t count) const { return layer_.hidden_size * count; }

  void expect(const std::string& role, const std::string& name, const Sizes& shape) {
    const Fact fact = scope_.fact(name);
    if (fact.allows(shape) || !(always_runs_ || scope_.constant(name))) return;
    fail("{} ({}) has the shape {}, but must have {}", role, quote(name), shape_text(fact.shape.value_or(Sizes())),
         shape_text(shape));
  }

  void expect_weights(const std::string& role, const std::string& name, const Size& inner,
                      const Quantization& quantization) {
    const Size outer = hidden_times(layer_.gates());
    if (!layer_.is_8_bit) {
      expect(role, name, {layer_.directions(), outer, inner});
      return;
    }
    expect(role, name, {layer_.directions(), inner, outer});
    for (const std::string& part : {quantization.scale, quantization.zero_point}) {
      const std::optional<Sizes> shape = scope_.fact(part).shape;
      if (!shape) fail("the shape of {} is unknown; make it a constant", quote(part));
      expect(role + "'s quantization", part,
             shape->size() == 1 ? Sizes{layer_.directions()} : Sizes{layer_.directions(), outer});
    }
  }

  void check_lengths() {
    const Type type = scope_.fact(layer_.lengths).type;
    if (type != Type::unknown && type != Type::int32) fail("sequence_lens is {}; cast it to int32", name_of(type));
    const std::optional<Tensor> lengths = scope_.constant(layer_.lengths);
    if (!lengths) return;
    const Size steps = always_runs_ ? size_of(layer_.x, layer_.time_axis()) : kUnknown;
    for (const int64_t length : to_ints(*lengths)) {
      if (length < 0 || (is_known(steps) && length > steps.number())) {
        fail("sequence_lens holds {}, which is outside the sequence", length);
      }
    }
  }

  Layer& layer_;
  Scope& scope_;
  bool always_runs_;
};

}  // namespace

Sizes Layer::state_shape(const Size& batch) const {
  return batch_first ? Sizes{batch, directions(), hidden_size} : Sizes{directions(), batch, hidden_size};
}

int64_t time_axis_of(const NodeProto& layer) { return int_attribute(layer, "layout", 0) != 0 ? 1 : 0; }

bool is_8_bit_lstm(const NodeProto& node) {
  return node.op_type() == "DynamicQuantizeLSTM" && node.domain() == "com.microsoft";
}

bool is_layer(const NodeProto& node) { return is_any_op(node, {"RNN", "GRU", "LSTM"}) || is_8_bit_lstm(node); }

Layer read_layer(const NodeProto& node, Scope& scope, bool always_runs) {
  Layer layer{.cell = Cell::lstm, .is_8_bit = is_8_bit_lstm(node)};
  if (is_op(node, "RNN")) layer.cell = Cell::rnn;
  if (is_op(node, "GRU")) layer.cell = Cell::gru;
  read_attributes(node, layer);
  read_operands(node, layer);
  layer.type = common_type(layer, scope);
  if (layer.is_8_bit) check_8_bit_types(layer, scope);
  ShapeCheck(layer, scope, always_runs).run();
  return layer;
}

bool all_lengths_are(const Size& length, std::string name, Scope& scope) {
  for (const NodeProto* node = nullptr; !scope.fact(name).content && !scope.constant(name); name = input_of(*node, 0)) {
    node = scope.producer(name);
    if (node != nullptr && is_op(*node, "Mul")) {
      const auto is_ones = [&](int side) {
        const std::optional<Tensor> row = repeated_constant(input_of(*node, side), scope);
        return row && to_reals(*row) == std::vector<double>(row->size(), 1);
      };
      return is_ones(0) ? all_lengths_are(length, input_of(*node, 1), scope)
                        : is_ones(1) && all_lengths_are(length, input_of(*node, 0), scope);
    }
    if (node == nullptr || !only_moves_elements(*node)) return false;
  }
  const std::optional<Tensor> constant = scope.constant(name);
  const Sizes lengths = constant ? sizes_of(to_ints(*constant)) : scope.fact(name).content.value_or(Sizes(1));
  return std::ranges::count(lengths, length) == std::ssize(lengths);
}

std::vector<std::string> unusual_attributes(const Layer& layer) {
  std::vector<std::string> found;
  if (layer.type != Type::float32) found.push_back(name_of(layer.type));
  if (layer.batch_first) found.emplace_back("layout=1");
  if (activation_names(layer) != default_activations(layer)) {
    found.push_back("activations=" + fmt::to_string(fmt::join(activation_names(layer), ",")));
  }
  if (layer.clip) found.push_back(fmt::format("clip={:g}", *layer.clip));
  if (layer.input_forget) found.emplace_back("input_forget");
  if (layer.linear_before_reset) found.emplace_back("linear_before_reset");
  if (!layer.peepholes.empty()) found.emplace_back("peepholes");
  if (!layer.lengths.empty()) found.emplace_back("sequence_lens");
  return found;
}

}  // namespace scanify
