// Each cell tries the activations in a formula in each role, and compares the formula with its own equation.

#include "src/emit/native/equations.hpp"

#include <algorithm>

namespace scanify::native {
namespace {

constexpr size_t kMostActivations = 4;

/// The result of an activation, or 1 minus that, which for a sigmoid is the sigmoid of the negated sum.
struct GateValue : Activated {
  Polynomial value;
  Variable variable;

  bool is_like(const GateValue& other) const { return activation == other.activation && clip == other.clip; }
};

std::vector<GateValue> gate_values_in(const Polynomial& formula, const Formulas& formulas) {
  std::vector<GateValue> gate_values;
  for (const Variable variable : formula.variables()) {
    const auto* activated = formulas.as<Activated>(variable);
    if (activated != nullptr) gate_values.push_back({*activated, variable, variable});
  }
  if (gate_values.size() > kMostActivations) return {};
  for (GateValue gate_value : std::vector(gate_values)) {
    const Activation& activation = gate_value.activation;
    if (activation.name != "Sigmoid" && !(activation.name == "HardSigmoid" && activation.beta == 0.5F)) continue;
    gate_value.sum = 0 - gate_value.sum;
    gate_value.value = 1 - gate_value.value;
    gate_values.push_back(gate_value);
  }
  return gate_values;
}

bool is_vector(Variable variable, const Formulas& formulas) {
  const auto* outer = formulas.as<Outer>(variable);
  return outer != nullptr && !variable.is_zero_or_one && !outer->part.runs_in(kTime) && !outer->part.runs_in(kBatch);
}

/// It gives nothing unless the sum has only products of inputs, products of `rows`, and biases.
std::optional<GateTerms> terms_of(const Polynomial& sum, const Polynomial& rows, const Formulas& formulas) {
  GateTerms terms{.bias = sum.coefficient({})};
  for (const auto& [factors, coefficient] : sum.terms()) {
    if (factors.empty()) continue;
    const auto* weighted = formulas.as<Weighted>(factors[0]);
    Polynomial* kind = is_vector(factors[0], formulas) ? &terms.bias : nullptr;
    if (weighted != nullptr && weighted->rows == rows) kind = &terms.recurrent;
    if (weighted != nullptr && formulas.as<Outer>(weighted->rows) != nullptr) kind = &terms.input;
    if (kind == nullptr || factors.size() > 1) return std::nullopt;
    *kind = *kind + (Polynomial(factors[0]) * coefficient);
  }
  return terms;
}

/// The same for a gate that may also see the cell, through a number or a vector.
std::optional<GateTerms> terms_with_peephole(const Polynomial& sum, const Polynomial& h, const Polynomial& cell,
                                             const Formulas& formulas) {
  const auto& [leading, leading_coefficient] = *cell.terms().rbegin();
  Polynomial peephole = sum.coefficient(leading);
  for (const Variable variable : sum.variables()) {
    if (!is_vector(variable, formulas)) continue;
    peephole = peephole + (Polynomial(variable) * sum.factor_of(variable).coefficient(leading));
  }
  peephole = peephole / leading_coefficient;
  std::optional<GateTerms> terms = terms_of(sum - (peephole * cell), h, formulas);
  if (terms) terms->peephole = peephole;
  return terms;
}

/// It gives nothing unless each gate has its terms, and the first two activations get the same clip.
std::optional<Equations> equations_of(Layer layer, const std::vector<GateValue>& activations,
                                      const std::vector<std::optional<GateTerms>>& gates) {
  Equations equations{std::move(layer)};
  equations.layer.clip = activations[0].clip;
  if (activations.size() > 1 && activations[1].clip != activations[0].clip) return std::nullopt;
  std::vector<Activation>& listed = equations.layer.activations.emplace_back();
  for (const GateValue& gate_value : activations) listed.push_back(gate_value.activation);
  for (const std::optional<GateTerms>& gate : gates) {
    if (!gate) return std::nullopt;
    equations.gates.push_back(*gate);
  }
  return equations;
}

/// The candidate is then n = g(xW + Wb + r*(hR + Rb)).
std::optional<GateTerms> reset_after_product(const GateValue& n, const GateValue& r, const Polynomial& h,
                                             const Formulas& formulas) {
  const Polynomial scaled = n.sum.factor_of(r.variable) * r.value.coefficient({r.variable});
  const std::optional<GateTerms> inside = terms_of(scaled, h, formulas);
  const std::optional<GateTerms> outside = terms_of(n.sum - (r.value * scaled), h, formulas);
  if (!inside || !outside || inside->input != 0 || outside->recurrent != 0) return std::nullopt;
  return GateTerms{outside->input, inside->recurrent, outside->bias, inside->bias};
}

std::optional<Equations> gru_with(const GateValue& z, const GateValue& n, const Polynomial& h,
                                  const Formulas& formulas) {
  Polynomial with_rows = n.sum;
  for (const Variable variable : n.sum.variables()) {
    if (const auto* weighted = formulas.as<Weighted>(variable)) with_rows = with_rows + weighted->rows;
  }
  for (const GateValue& r : gate_values_in(with_rows, formulas)) {
    if (!r.is_like(z)) continue;
    const std::optional<GateTerms> before = terms_of(n.sum, r.value * h, formulas);
    const std::optional<GateTerms> candidate = before ? before : reset_after_product(n, r, h, formulas);
    auto equations = equations_of({.cell = Cell::gru, .linear_before_reset = !before}, {z, n},
                                  {terms_of(z.sum, h, formulas), terms_of(r.sum, h, formulas), candidate});
    if (equations) return equations;
  }
  return std::nullopt;
}

std::optional<Equations> lstm_with(const GateValue& o, const GateValue& squashed, const Polynomial& h, const Update& c,
                                   const Formulas& formulas) {
  const auto gate = [&](const GateValue& gate_value, const Polynomial& cell) {
    return gate_value.is_like(o) ? terms_with_peephole(gate_value.sum, h, cell, formulas) : std::nullopt;
  };
  const std::vector<GateValue> gate_values = gate_values_in(c.next, formulas);
  for (const GateValue& i : gate_values) {
    for (const GateValue& g : gate_values) {
      const Polynomial kept = c.next - (i.value * g.value);
      const auto f =
          std::ranges::find_if(gate_values, [&](const GateValue& each) { return kept == each.value * c.old; });
      const bool input_forget = f == gate_values.end();
      if (input_forget && kept != (1 - i.value) * c.old) continue;
      auto equations = equations_of(
          {.cell = Cell::lstm, .input_forget = input_forget}, {o, g, squashed},
          {gate(i, c.old), gate(o, c.next), gate(input_forget ? i : *f, c.old), terms_of(g.sum, h, formulas)});
      if (equations) return equations;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Equations> as_rnn(const Update& h, const Formulas& formulas) {
  for (const GateValue& f : gate_values_in(h.next, formulas)) {
    if (h.next == f.value) return equations_of({.cell = Cell::rnn}, {f}, {terms_of(f.sum, h.old, formulas)});
  }
  return std::nullopt;
}

std::optional<Equations> as_gru(const Update& h, const Formulas& formulas) {
  const std::vector<GateValue> gate_values = gate_values_in(h.next, formulas);
  for (const GateValue& z : gate_values) {
    for (const GateValue& n : gate_values) {
      if (h.next != ((1 - z.value) * n.value) + (z.value * h.old)) continue;
      if (std::optional<Equations> equations = gru_with(z, n, h.old, formulas)) return equations;
    }
  }
  return std::nullopt;
}

std::optional<Equations> as_lstm(const Update& h, const Update& c, const Formulas& formulas) {
  const std::vector<GateValue> gate_values = gate_values_in(h.next, formulas);
  for (const GateValue& o : gate_values) {
    for (const GateValue& squashed : gate_values) {
      if (h.next != o.value * squashed.value || squashed.sum != c.next || squashed.clip) continue;
      if (std::optional<Equations> equations = lstm_with(o, squashed, h.old, c, formulas)) return equations;
    }
  }
  return std::nullopt;
}

}  // namespace scanify::native
