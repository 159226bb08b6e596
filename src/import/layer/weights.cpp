#include "src/import/layer/weights.hpp"

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify {
namespace {

std::vector<std::string> gate_names(Cell cell) {
  if (cell == Cell::lstm) return {"input", "output", "forget", "cell"};
  if (cell == Cell::gru) return {"update", "reset", "new"};
  return {"hidden"};
}

class WeightReader {
 public:
  WeightReader(const Layer& layer, int64_t direction, NodeFactory& factory)
      : layer_(layer), direction_(direction), f_(factory) {}

  std::vector<Matrix> matrices(const std::string& operand, const Quantization& quantization, const std::string& role) {
    const std::vector<std::string> names = gate_names(layer_.cell);
    std::vector<Matrix> matrices;
    if (!layer_.is_8_bit) {
      const Value stored = f_.folded(operand);
      for (const Value& rows :
           parts(stored.constant ? stored : in_compute_type(layer_, stored, f_), 0, layer_.gates())) {
        matrices.push_back(matrix(f_.transpose(rows, {1, 0}), role + names[matrices.size()]));
      }
      return matrices;
    }
    const Values values = parts(f_.folded(operand), 1, layer_.gates());
    const Values scales = per_column(quantization.scale);
    const Values zero_points = per_column(quantization.zero_point);
    for (size_t at = 0; at < values.size(); ++at) {
      const std::string name = role + names[at];
      matrices.push_back({f_.named(name, values[at]), f_.named(name + "_scale", scales[at]),
                          f_.named(name + "_zero_point", unless_zero(zero_points[at]))});
    }
    return matrices;
  }

  Values vectors(const std::string& operand, int64_t count) {
    if (operand.empty()) return Values(count);
    Values vectors = parts(in_compute_type(layer_, f_.folded(operand), f_), 0, count);
    for (Value& vector : vectors) vector = unless_zero(vector);
    return vectors;
  }

 private:
  static Value unless_zero(const Value& value) { return value.constant && all_zero(*value.constant) ? Value() : value; }

  Values parts(const Value& operand, int64_t axis, int64_t count) {
    return f_.split(direction_of(layer_, operand, direction_, f_), axis, count);
  }

  Values per_column(const std::string& operand) {
    const Value whole = f_.folded(operand);
    if (f_.fact(whole).dim(1) != kUnknown) return parts(whole, 0, layer_.gates());
    Values repeated(layer_.gates(), parts(whole, 0, 1)[0]);
    return repeated;
  }

  Matrix matrix(const Value& values, const std::string& name) {
    const Value named = f_.named(name, values);
    // 16-bit weights stay 16-bit in the file, so their Cast is not folded.
    return {.values = named.constant ? in_compute_type(layer_, f_.value(f_.name_of(named)), f_) : named};
  }

  const Layer& layer_;
  int64_t direction_;

  NodeFactory& f_;
};

}  // namespace

Value in_compute_type(const Layer& layer, const Value& value, NodeFactory& factory) {
  if (layer.type == layer.compute_type()) return value;
  const bool has_default = !value.constant && factory.scope().is_overridable(value.name);
  return factory.cast(has_default ? for_onnxruntime::input_with_default(value, layer.type, factory) : value,
                      layer.compute_type());
}

Value direction_of(const Layer& layer, const Value& value, int64_t direction, NodeFactory& factory) {
  return factory.squeeze(factory.split(value, 0, layer.directions())[direction], 0);
}

std::vector<Gate> gates_of(const Layer& layer, int64_t direction, NodeFactory& factory) {
  WeightReader reader(layer, direction, factory);
  const std::vector<Matrix> w = reader.matrices(layer.w, layer.w_quantization, "W_");
  const std::vector<Matrix> r = reader.matrices(layer.r, layer.r_quantization, "R_");
  const Values biases = reader.vectors(layer.bias, 2 * layer.gates());
  const Values peepholes = reader.vectors(layer.peepholes, 3);

  std::vector<Gate> gates;
  for (const std::string& name : gate_names(layer.cell)) {
    const size_t at = gates.size();
    const Value& w_bias = biases[at];
    const Value& r_bias = biases[at + layer.gates()];
    const bool reset_scales_bias = layer.linear_before_reset && name == "new";
    gates.push_back({.name = name,
                     .w = w[at],
                     .r = r[at],
                     .bias = factory.named("B_" + name, reset_scales_bias ? w_bias : w_bias + r_bias),
                     .recurrent_bias = factory.named("Rb_" + name, reset_scales_bias ? r_bias : Value()),
                     .peephole = factory.named("P_" + name, at < peepholes.size() ? peepholes[at] : Value())});
  }
  return gates;
}

}  // namespace scanify
