#include "src/import/layer/cells.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify {
namespace {

/// The terms that the equations are written in. Each gate has a product of its own, which a runtime fuses with the
/// sum and the activation: at small sizes a step costs what its number of nodes costs.
class Terms {
 public:
  explicit Terms(const Step& step) : step_(step), multiply_(Multiplier::Rows::step) {}

  Value x(int gate) const { return step_.inputs[gate]; }
  /// xW + hR + the biases.
  Value sum(int gate, const Value& h) { return multiply_(h, step_.gates[gate].r, x(gate), step_.body); }
  /// hR + Rb.
  Value recurrence(int gate, const Value& h) {
    return multiply_(h, step_.gates[gate].r, step_.gates[gate].recurrent_bias, step_.body);
  }
  Value peephole(int gate) const { return step_.gates[gate].peephole; }
  Value one() const { return step_.body.number(type(), 1); }

  // The specification's three activations. The first two clip what they are given, and name the gate.
  Value f(int gate, const Value& sum) const { return open(gate, step_.activations[0], sum); }
  Value g(int gate, const Value& sum) const { return open(gate, step_.activations[1], sum); }
  Value h(const Value& cell) const { return activate(step_.activations[2], cell, type(), step_.body); }

 private:
  Type type() const { return step_.layer.compute_type(); }

  Value open(int gate, const Activation& activation, const Value& sum) const {
    const std::optional<float>& clip = step_.layer.clip;
    const Value clipped = clip ? for_onnxruntime::clip(sum, type(), -*clip, *clip, step_.body) : sum;
    return step_.body.named(step_.gates[gate].name + "_gate", activate(activation, clipped, type(), step_.body));
  }

  const Step& step_;
  Multiplier multiply_;
};

Values rnn(Terms& t, const Value& h) { return {t.f(0, t.sum(0, h))}; }

Values gru(Terms& t, const Value& h, bool linear_before_reset) {
  enum : uint8_t { Z, R, N };
  const Value z = t.f(Z, t.sum(Z, h));
  const Value r = t.f(R, t.sum(R, h));
  const Value n = t.g(N, linear_before_reset ? t.x(N) + (r * t.recurrence(N, h)) : t.sum(N, r * h));
  return {n + (z * (h - n))};
}

Values lstm(Terms& t, const Value& h, const Value& c, bool input_forget) {
  enum : uint8_t { I, O, F, C };
  const auto gate = [&](int index, const Value& cell) {
    const Value sum = t.sum(index, h);
    return t.f(index, sum + (t.peephole(index) * cell));
  };
  const Value i = gate(I, c);
  const Value kept = (input_forget ? t.one() - i : gate(F, c)) * c;
  const Value next_c = kept + (i * t.g(C, t.sum(C, h)));
  const Value o = gate(O, next_c);
  return {o * t.h(next_c), next_c};
}

}  // namespace

Values next_states(const Step& step) {
  Terms terms(step);
  if (step.layer.cell == Cell::rnn) return rnn(terms, step.states[0]);
  if (step.layer.cell == Cell::gru) return gru(terms, step.states[0], step.layer.linear_before_reset);
  return lstm(terms, step.states[0], step.states[1], step.layer.input_forget);
}

}  // namespace scanify
