#include "src/emit/native/formulas.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify::native {
namespace {

// Far more than any cell needs. Past these, a value counts as foreign.
constexpr int kDeepest = 100;
constexpr size_t kMostParts = 4096;
constexpr size_t kMostTerms = 64;
constexpr size_t kMostFactors = 8;

bool is_small(const Polynomial& polynomial) {
  return polynomial.terms().size() <= kMostTerms && std::ranges::all_of(polynomial.terms(), [](const auto& term) {
           return term.first.size() <= kMostFactors && std::isfinite(term.second);
         });
}

/// Adding a large number and taking it away again is a way to round, which algebra would not see.
bool large_terms_cancel(const Polynomial& a, const Polynomial& b) {
  return std::ranges::any_of(a.terms(), [&](const auto& term) {
    return std::abs(term.second) > 16 && term.second * b.coefficient(term.first) < 0;
  });
}

}  // namespace

Formulas::Formulas(Scan& scan, NodeFactory& outer) : scan_(scan), body_(scan, outer), varying_(varying_names(scan)) {}

Variable Formulas::variable(const Meaning& meaning, bool is_zero_or_one) {
  const auto id = static_cast<int>(std::ranges::find(meanings_, meaning) - meanings_.begin());
  if (id == std::ssize(meanings_)) meanings_.push_back(meaning);
  return {id, is_zero_or_one};
}

const NodeProto* Formulas::first_foreign_node() {
  for (const Meaning& meaning : meanings_) {
    if (const auto* foreign = std::get_if<Foreign>(&meaning)) return body_.producer(foreign->part.name);
  }
  return nullptr;
}

bool Formulas::activates_a_bare_input() const {
  return std::ranges::any_of(meanings_, [&](const Meaning& meaning) {
    const auto* activated = std::get_if<Activated>(&meaning);
    return activated != nullptr && std::ranges::any_of(activated->sum.variables(), [&](Variable term) {
             return as<Outer>(term) != nullptr && as<Outer>(term)->part.runs_in(kTime);
           });
  });
}

Polynomial Formulas::of(const Part& part) {
  if (const auto found = known_.find(part); found != known_.end()) return found->second;
  if (depth_ > kDeepest || known_.size() > kMostParts) return variable(Foreign{part});
  ++depth_;
  const Polynomial formula = work_out(part);
  --depth_;
  return known_[part] = formula;
}

/// It gives nothing unless it is part of a step of an input.
std::optional<Part> Formulas::out_of_the_body(const Part& part) {
  const auto input = std::ranges::find(scan_.inputs, part.name, &Scan::ScannedTensor::step);
  if (input == scan_.inputs.end()) return std::nullopt;
  std::vector<Part::Axis> axes = part.axes;
  axes.insert(axes.begin() + checked_axis(input->axis, std::ssize(axes) + 1),
              {.direction = kTime, .is_reversed = input->backward});
  return part_of(input->whole, axes, body_);
}

Polynomial Formulas::work_out(const Part& part) {
  if (std::ranges::count(scan_.states, part.name, &Scan::State::current) > 0) return variable(OldState{part});
  if (const std::optional<Part> whole = out_of_the_body(part)) return of(*whole);
  if (const Result number = number_in(part.name)) return *number;
  const bool is_inside = varying_.contains(part.name);
  const NodeProto* node = body_.producer(part.name);
  if (node != nullptr && !body_.constant(part.name) && (is_inside || part.runs_in(kTime) || scan_.steps == 1)) {
    if (const std::optional<Part> earlier = moved_from(part, body_)) return of(*earlier);
    const Result result = computed(*node, part);
    if (result && is_small(*result)) return *result;
  }
  return is_inside ? variable(Foreign{part}) : variable(Outer{part}, body_.fact(part.name).type == Type::boolean);
}

Formulas::Result Formulas::computed(const NodeProto& node, const Part& part) {
  if (is_any_op(node, {"Add", "Div", "Mul", "Neg", "Not", "Sub", "Sum"})) return arithmetic(node, part);
  if (is_any_op(node, {"Gemm", "MatMul"})) return product(node, input_of(node, 0), part);
  if (is_op(node, "Reshape")) return product_of_flattened_rows(node, part);
  if (is_any_op(node, {"Cast", "CastLike"})) return converted(node, part);
  if (is_op(node, "Where")) return choice(node, part);
  if (!varying_.contains(part.name)) return std::nullopt;  // An activation outside the body only makes an input.
  if (is_op(node, "Clip")) return clipped(operand(node, 0, part), bound(node, 1, "min"), bound(node, 2, "max"));
  return is_any_op(node, {"Max", "Min"}) ? clipped_by_min_and_max(node, part) : activated(node, part);
}

/// Gives the number if all elements of the constant are the same.
Formulas::Result Formulas::number_in(const std::string& name) {
  const std::optional<Tensor> constant = body_.constant(name);
  if (!constant || constant->size() == 0) return std::nullopt;
  const std::vector<double> numbers = to_reals(*constant);
  const bool is_uniform = std::ranges::count(numbers, numbers[0]) == std::ssize(numbers);
  if (!is_uniform || !std::isfinite(numbers[0])) return std::nullopt;
  // Exporters write a division by 6 as a product with the nearest float to a sixth.
  const bool is_sixth = constant->type() == Type::float32 && numbers[0] == 1.0F / 6;
  return is_sixth ? 1.0 / 6 : numbers[0];
}

Formulas::Result Formulas::operand(const NodeProto& node, int index, const Part& result) {
  const std::optional<Part> part = broadcast_part(input_of(node, index), result.axes, body_);
  return part ? Result(of(*part)) : std::nullopt;
}

Formulas::Result Formulas::arithmetic(const NodeProto& node, const Part& part) {
  Result result = operand(node, 0, part);
  if (result && is_op(node, "Not")) return 1 - *result;
  if (!result || !is_floating(body_.fact(part.name).type)) return std::nullopt;
  if (is_op(node, "Neg")) return 0 - *result;
  for (int at = 1; at < node.input_size(); ++at) {
    const Result other = operand(node, at, part);
    if (!other) return std::nullopt;
    if (is_op(node, "Mul")) return *result * *other;
    if (is_op(node, "Div")) {
      const double divisor = other->coefficient({});
      return *other == divisor && divisor != 0 ? Result(*result / divisor) : std::nullopt;
    }
    const Polynomial addend = is_op(node, "Sub") ? 0 - *other : *other;
    if (large_terms_cancel(*result, addend)) return std::nullopt;
    result = *result + addend;
  }
  return result;
}

Formulas::Result Formulas::choice(const NodeProto& node, const Part& part) {
  const Result condition = operand(node, 0, part);
  if (condition == Polynomial(1)) return operand(node, 1, part);
  const Result then = operand(node, 1, part);
  const Result otherwise = operand(node, 2, part);
  if (!condition || !then || !otherwise) return std::nullopt;
  return (*condition * *then) + ((1 - *condition) * *otherwise);
}

/// A cast changes only what is neither 0 nor 1.
Formulas::Result Formulas::converted(const NodeProto& node, const Part& part) {
  const Result source = operand(node, 0, part);
  if (!source) return std::nullopt;
  const Type type = body_.fact(part.name).type;
  const bool keeps_type = type != Type::unknown && body_.fact(input_of(node, 0)).type == type;
  return keeps_type || *source * *source == *source ? source : std::nullopt;
}

Formulas::Result Formulas::activated(const NodeProto& node, const Part& part) {
  if (!is_any_op(node, {"Elu", "HardSigmoid", "LeakyRelu", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh",
                        "ThresholdedRelu"})) {
    return std::nullopt;
  }
  const Result sum = operand(node, 0, part);
  if (!sum) return std::nullopt;
  Activation activation = find_activation(node.op_type());
  if (activation.alpha) activation.alpha = float_attribute(node, "alpha", *activation.alpha);
  if (activation.beta) activation.beta = float_attribute(node, "beta", *activation.beta);
  if (!std::isfinite(activation.alpha.value_or(0) + activation.beta.value_or(0))) return std::nullopt;
  const auto* clipped = as<Clipped>(*sum);
  return variable(clipped != nullptr ? Activated{clipped->sum, activation, clipped->limit}
                                     : Activated{*sum, activation});
}

/// Reads the bound of a Clip, a Min or a Max. NaN unless it is one number.
double Formulas::bound(const NodeProto& node, int index, const char* attribute) {
  const Result number = number_in(input_of(node, index));
  return number ? number->coefficient({}) : float_attribute(node, attribute, NAN);
}

/// That is how TensorFlow clips.
Formulas::Result Formulas::clipped_by_min_and_max(const NodeProto& node, const Part& part) {
  const bool is_max = is_op(node, "Max");
  const NodeProto* inner = body_.producer(input_of(node, 0));
  const std::optional<Part> between = broadcast_part(input_of(node, 0), part.axes, body_);
  if (!between || inner == nullptr || !is_op(*inner, is_max ? "Min" : "Max")) return std::nullopt;
  if (node.input_size() != 2 || inner->input_size() != 2) return std::nullopt;
  return clipped(operand(*inner, 0, *between), bound(is_max ? node : *inner, 1, "min"),
                 bound(is_max ? *inner : node, 1, "max"));
}

Formulas::Result Formulas::clipped(const Result& sum, double low, double high) {
  const bool has_limit = high > 0 && high <= std::numeric_limits<float>::max() && static_cast<float>(high) == high;
  if (!sum || !has_limit) return std::nullopt;
  if (low == -high) return variable(Clipped{*sum, static_cast<float>(high)});
  if (low != 0 || high > 6) return std::nullopt;
  // That is how Keras spells its hard sigmoid.
  return Polynomial(variable(Activated{(*sum / high) - 0.5, {"HardSigmoid", 1.0F, 0.5F}})) * high;
}

}  // namespace scanify::native
