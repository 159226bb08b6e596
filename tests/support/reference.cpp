#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/layer_case.hpp"

namespace scanify {
namespace {

using Vector = std::vector<double>;

double activated(const NamedActivation& activation, double x) {
  const double alpha = activation.alpha.value_or(0);
  const double beta = activation.beta.value_or(0);
  return std::map<std::string, double>{{"Sigmoid", 1 / (1 + std::exp(-x))},
                                       {"Tanh", std::tanh(x)},
                                       {"Relu", std::max(x, 0.0)},
                                       {"Softsign", x / (1 + std::abs(x))},
                                       {"Softplus", std::log1p(std::exp(x))},
                                       {"LeakyRelu", x < 0 ? alpha * x : x},
                                       {"Elu", x < 0 ? alpha * std::expm1(x) : x},
                                       {"ThresholdedRelu", x > alpha ? x : 0},
                                       {"HardSigmoid", std::clamp((alpha * x) + beta, 0.0, 1.0)},
                                       {"Affine", (alpha * x) + beta},
                                       {"ScaledTanh", alpha * std::tanh(beta * x)}}
      .at(activation.name);
}

/// One row of the batch, in one direction.
class Row {
 public:
  Row(const LayerCase& layer, int64_t direction, int64_t row)
      : layer_(layer), direction_(direction), row_(row), size_(layer.hidden) {
    h = of_row("h0", direction);
    c = of_row("c0", direction);
  }

  void step(int64_t time) {
    x_ = of_row("X", time);
    if (layer_.op == "RNN") h = each([&](int64_t j) { return f(0, from_x(0, j) + from_h(0, j, h)); });
    if (layer_.op == "GRU") step_gru();
    if (layer_.op == "LSTM") step_lstm();
  }

  Vector h;
  Vector c;

 private:
  void step_gru() {
    const Vector z = each([&](int64_t j) { return f(0, from_x(0, j) + from_h(0, j, h)); });
    const Vector r = each([&](int64_t j) { return f(0, from_x(1, j) + from_h(1, j, h)); });
    const Vector reset = each([&](int64_t j) { return r[j] * h[j]; });
    h = each([&](int64_t j) {
      const double n = f(1, from_x(2, j) + (layer_.linear_before_reset ? r[j] * from_h(2, j, h) : from_h(2, j, reset)));
      return ((1 - z[j]) * n) + (z[j] * h[j]);
    });
  }

  void step_lstm() {
    const Vector peepholes = of_direction("P", 3 * size_);
    const auto gate = [&](int64_t index, int64_t j) {
      return f(0, from_x(index, j) + from_h(index, j, h) + (peepholes[(index * size_) + j] * c[j]));
    };
    c = each([&](int64_t j) {
      const double forget = layer_.input_forget ? 1 - gate(0, j) : gate(2, j);
      return (forget * c[j]) + (gate(0, j) * f(1, from_x(3, j) + from_h(3, j, h)));
    });
    h = each([&](int64_t j) { return gate(1, j) * activated(activation(2), c[j]); });
  }

  Vector each(const std::function<double(int64_t)>& compute) const {
    Vector values(size_);
    for (int64_t j = 0; j < size_; ++j) values[j] = compute(j);
    return values;
  }

  const NamedActivation& activation(int64_t index) const {
    return layer_.activations[(direction_ * std::ssize(layer_.activations) / layer_.directions()) + index];
  }

  double f(int64_t index, double sum) const {
    const double clip = layer_.clip.value_or(INFINITY);
    return activated(activation(index), std::clamp(sum, -clip, clip));
  }

  double from_x(int64_t gate, int64_t j) const { return affine(w_, x_, (gate * size_) + j, 0); }
  double from_h(int64_t gate, int64_t j, const Vector& state) const {
    return affine(r_, state, (gate * size_) + j, rows_);
  }

  double affine(const Vector& matrix, const Vector& vector, int64_t row, int64_t first_bias) const {
    return std::inner_product(vector.begin(), vector.end(), matrix.begin() + (row * std::ssize(vector)),
                              b_[first_bias + row]);
  }

  Vector of_direction(const std::string& name, int64_t size_if_absent = 0) const {
    return layer_.operands.contains(name) ? to_reals(layer_.operands.at(name).slice(0, direction_, 1))
                                          : Vector(size_if_absent);
  }

  Vector of_row(const std::string& name, int64_t index) const {
    if (!layer_.operands.contains(name)) return Vector(size_);
    const int64_t batch_axis = layer_.batch_first ? 0 : 1;
    return to_reals(layer_.operands.at(name).slice(batch_axis, row_, 1).slice(1 - batch_axis, index, 1));
  }

  const LayerCase& layer_;
  int64_t direction_;
  int64_t row_;
  int64_t size_;
  int64_t rows_ = layer_.operands.at("R").shape()[1];
  Vector w_ = of_direction("W");
  Vector r_ = of_direction("R");
  Vector b_ = of_direction("B", 2 * rows_);
  Vector x_;
};

}  // namespace

NamedTensors reference(const LayerCase& layer) {
  const int64_t step_size = layer.directions() * layer.batch * layer.hidden;
  std::map<std::string, Vector> results{
      {"Y", Vector(layer.steps * step_size)}, {"h", Vector(step_size)}, {"c", Vector(step_size)}};
  for (int64_t direction = 0; direction < layer.directions(); ++direction) {
    for (int64_t index = 0; index < layer.batch; ++index) {
      const int64_t length =
          layer.operands.contains("lengths") ? to_ints(layer.operands.at("lengths"))[index] : layer.steps;
      const int64_t place = ((direction * layer.batch) + index) * layer.hidden;
      Row row(layer, direction, index);
      for (int64_t done = 0; done < length; ++done) {
        const int64_t time = layer.direction == "reverse" || direction == 1 ? length - 1 - done : done;
        row.step(time);
        std::ranges::copy(row.h, results["Y"].begin() + (time * step_size) + place);
        std::ranges::copy(row.h, results["h"].begin() + place);
        std::ranges::copy(row.c, results["c"].begin() + place);
      }
    }
  }
  NamedTensors outputs;
  for (const std::string& name : layer.wanted) {
    Shape shape{layer.directions(), layer.batch, layer.hidden};
    if (name == "Y") shape.insert(shape.begin(), layer.steps);
    const Tensor tensor = real_tensor(layer.type, results[name], shape);
    outputs.emplace(name,
                    layer.batch_first ? tensor.transposed(name == "Y" ? Ints{2, 0, 1, 3} : Ints{1, 0, 2}) : tensor);
  }
  return outputs;
}

}  // namespace scanify
