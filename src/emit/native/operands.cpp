#include "src/emit/native/operands.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/factory/take.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify::native {
namespace {

Value in_time_order(const Part& part, const FoundCell& cell, const std::vector<int>& directions, NodeFactory& f) {
  return take(cell.is_backward ? part.reversed_in(kTime) : part, directions, f);
}

class OperandWriter {
 public:
  OperandWriter(const FoundCell& cell, const Formulas& formulas, NodeFactory& f)
      : cell_(cell), formulas_(formulas), f_(f), hidden_(cell.layer.hidden_size.number()), type_(cell.layer.type) {}

  Values run() {
    Values inputs;
    for (const auto& [part, width] : cell_.inputs) {
      const Value input = in_time_order(part, cell_, {kTime, kBatch, kColumns}, f_);
      inputs.push_back(f_.fact(input).type == Type::boolean ? f_.cast(input, type_) : input);
    }
    const Value x = f_.concat(inputs, 2);
    const bool is_lstm = cell_.layer.cell == Cell::lstm;
    return {x,
            f_.named("W", for_each_gate([&](const GateTerms& gate) { return input_weights(gate); })),
            f_.named("R", for_each_gate([&](const GateTerms& gate) { return matrix(gate.recurrent); })),
            f_.named("B", vectors({&GateTerms::bias, &GateTerms::recurrent_bias}, cell_.gates.size())),
            f_.named("sequence_lens", lengths(x)),
            initial_state(0, x),
            is_lstm ? initial_state(1, x) : Value(),
            is_lstm ? f_.named("P", vectors({&GateTerms::peephole}, 3)) : Value()};
  }

 private:
  /// `factor` times the value, which is broadcast to the shape.
  Value scaled(Value value, double factor, const Shape& shape) {
    if (value.constant && factor != 1) {
      std::vector<double> numbers = to_reals(*value.constant);
      for (double& number : numbers) number *= factor;
      value.constant = real_tensor(type_, numbers, value.constant->shape());
    } else if (factor != 1) {
      value = value * f_.number(type_, factor);
    }
    return f_.fact(value).fixed_shape() == shape ? value : f_.op("Expand", {value, f_.ints(shape)});
  }

  /// [hidden, width], from the terms whose rows are `rows`, or from all.
  Value matrix(const Polynomial& terms, const Part* rows = nullptr) {
    Value sum;
    for (const auto& [factors, coefficient] : terms.terms()) {
      const Weighted& weighted = *formulas_.as<Weighted>(factors[0]);
      if (rows != nullptr && formulas_.as<Outer>(weighted.rows)->part != *rows) continue;
      sum = sum + scaled(take(weighted.matrix, {kColumns, kInner}, f_), coefficient, {hidden_, weighted.width});
    }
    return sum;
  }

  Value input_weights(const GateTerms& gate) {
    Values blocks;
    for (const auto& [part, width] : cell_.inputs) blocks.push_back(matrix(gate.input, &part));
    return f_.concat(blocks, 1);
  }

  Value for_each_gate(const std::function<Value(const GateTerms&)>& weights) {
    Values blocks;
    for (const GateTerms& gate : cell_.gates) blocks.push_back(weights(gate));
    return f_.unsqueeze(f_.concat(blocks, 0), {0});
  }

  Value vector(const Polynomial& terms) {
    Value sum;
    for (const auto& [factors, coefficient] : terms.terms()) {
      const Value base =
          factors.empty() ? f_.number(type_, 1) : take(formulas_.as<Outer>(factors[0])->part, {kColumns}, f_);
      sum = sum + scaled(base, coefficient, {hidden_});
    }
    return sum ? sum : scaled(f_.number(type_, 0), 1, {hidden_});
  }

  /// Each kind for the first gates, end to end. It is absent if all are zeros.
  Value vectors(std::initializer_list<Polynomial GateTerms::*> kinds, size_t gates) {
    Values all;
    bool is_needed = false;
    for (const auto kind : kinds) {
      for (size_t at = 0; at < gates; ++at) {
        all.push_back(vector(cell_.gates[at].*kind));
        is_needed = is_needed || cell_.gates[at].*kind != 0;
      }
    }
    return is_needed ? f_.unsqueeze(f_.concat(all, 0), {0}) : Value();
  }

  Value lengths(const Value& x) {
    if (!cell_.mask) return {};
    const Value ones = f_.cast(is_real_step(cell_, {kTime, kBatch}, f_), Type::int32);
    const Value counts = f_.reduce("ReduceSum", ones, {0}, false);
    return f_.fact(counts).dim(0) == f_.fact(x).dim(1) ? counts : f_.op("Expand", {counts, f_.size(x, 1)});
  }

  /// Zeros are left out only if their batch is proved to be that of X, so that another batch still fails.
  Value initial_state(size_t state, const Value& x) {
    const Part& part = cell_.initial_states[state];
    const bool has_batch_of_x = cell_.batch == f_.fact(x).dim(1) && !f_.scope().rests_on_a_shared_name(cell_.batch);
    if (has_batch_of_x && is_zeros(part.name, f_.scope())) return {};
    return f_.named("initial_" + state_name(state), take(part, {kTime, kBatch, kColumns}, f_));
  }

  const FoundCell& cell_;
  const Formulas& formulas_;
  NodeFactory& f_;
  int64_t hidden_;
  Type type_;
};

}  // namespace

Value is_real_step(const FoundCell& cell, const std::vector<int>& directions, NodeFactory& f) {
  if (!cell.mask) return {};
  const Value mask = in_time_order(cell.mask->part, cell, directions, f);
  return cell.mask->marks_padding ? f.op("Not", {mask}) : mask;
}

Values operands_of(const FoundCell& cell, const Formulas& formulas, NodeFactory& f) {
  return OperandWriter(cell, formulas, f).run();
}

}  // namespace scanify::native
