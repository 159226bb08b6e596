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

/// Nothing unless it is part of a step of an input.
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
    Result result;
    if (is_any_op(*node, {"Add", "Div", "Mul", "Neg", "Not", "Sub", "Sum"})) result = arithmetic(*node, part);
    if (is_any_op(*node, {"Gemm", "MatMul"})) result = product(*node, part);
    if (is_any_op(*node, {"Cast", "CastLike"})) result = converted(*node, part);
    if (is_op(*node, "Where")) result = choice(*node, part);
    if (is_inside && !result) result = is_op(*node, "Clip") ? clipped(*node, part) : activated(*node, part);
    if (result && is_small(*result)) return *result;
  }
  return is_inside ? variable(Foreign{part}) : variable(Outer{part}, body_.fact(part.name).type == Type::boolean);
}

/// For a constant whose elements are all the same.
Formulas::Result Formulas::number_in(const std::string& name) {
  const std::optional<Tensor> constant = body_.constant(name);
  if (!constant || constant->size() == 0) return std::nullopt;
  const std::vector<double> numbers = to_reals(*constant);
  const bool is_uniform = std::ranges::count(numbers, numbers[0]) == std::ssize(numbers);
  return is_uniform && std::isfinite(numbers[0]) ? Result(numbers[0]) : std::nullopt;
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

Formulas::Result Formulas::clipped(const NodeProto& node, const Part& part) {
  const auto bound = [&](int index, const char* name) -> double {
    const Result number = number_in(input_of(node, index));
    return number ? number->coefficient({}) : float_attribute(node, name, NAN);
  };
  const double low = bound(1, "min");
  const double high = bound(2, "max");
  const Result sum = operand(node, 0, part);
  const bool has_limit = high > 0 && high <= std::numeric_limits<float>::max() && static_cast<float>(high) == high;
  if (!sum || !has_limit) return std::nullopt;
  if (low == -high) return variable(Clipped{*sum, static_cast<float>(high)});
  if (low != 0 || high > 6) return std::nullopt;
  // That is how Keras spells its hard sigmoid.
  return Polynomial(variable(Activated{(*sum / high) - 0.5, {"HardSigmoid", 1.0F, 0.5F}})) * high;
}

Formulas::Result Formulas::product(const NodeProto& node, const Part& part) {
  std::vector<Part::Axis> result = part.axes;
  const std::array ranks{body_.fact(input_of(node, 0)).rank(), body_.fact(input_of(node, 1)).rank()};
  if (ranks[1] == 1) result.emplace_back();
  if (ranks[0] == 1 && !result.empty()) result.emplace(result.end() - 1);
  if (result.size() < 2 || !is_floating(body_.fact(part.name).type)) return std::nullopt;

  Size width;
  const auto factor = [&](int side) {
    std::vector<Part::Axis> axes = result;
    axes.end()[-1 - side] = {kInner};
    const bool is_transposed = int_attribute(node, side == 0 ? "transA" : "transB", 0) != 0;
    if (is_transposed || (side == 1 && ranks[1] == 1)) std::swap(axes.end()[-1], axes.end()[-2]);
    const Size inner = body_.fact(input_of(node, side)).dim(axes.back().direction == kInner ? -1 : -2);
    if (is_known(inner)) width = inner;
    return broadcast_part(input_of(node, side), axes, body_);
  };
  const std::optional<Part> left = factor(0);
  const std::optional<Part> right = factor(1);
  if (!left || !right || width.if_known().value_or(0) < 1) return std::nullopt;
  Result sum = weighted(*left, *right, width.number());
  if (!sum) sum = weighted(*right, *left, width.number());
  const Result addend = input_of(node, 2).empty() ? Result(0) : operand(node, 2, part);
  if (!sum || !addend) return std::nullopt;
  return (*sum * float_attribute(node, "alpha", 1)) + (*addend * float_attribute(node, "beta", 1));
}

/// Nothing unless the two have these roles.
Formulas::Result Formulas::weighted(Part rows, const Part& matrix, int64_t width) {
  if (varying_.contains(matrix.name) || matrix.runs_in(kTime) || matrix.runs_in(kBatch) || rows.runs_in(kColumns)) {
    return std::nullopt;
  }
  while (varying_.contains(rows.name)) {
    std::optional<Part> earlier = out_of_the_body(rows);
    if (!earlier) earlier = moved_from(rows, body_);
    if (!earlier) break;
    rows = *earlier;
  }
  const bool is_inside = varying_.contains(rows.name);
  const NodeProto* node = body_.producer(rows.name);
  if (is_inside && node != nullptr && is_op(*node, "Concat")) return weighted_pieces(*node, rows, matrix, width);
  for (Part::Axis& axis : rows.axes) axis.direction = axis.direction == kInner ? kColumns : axis.direction;
  return variable(Weighted{is_inside ? of(rows) : variable(Outer{rows}), matrix, width});
}

/// Rows that lie side by side each meet their own stretch of the matrix.
Formulas::Result Formulas::weighted_pieces(const NodeProto& concat, const Part& rows, const Part& matrix,
                                           int64_t width) {
  const int64_t axis = checked_axis(int_attribute(concat, "axis", 0), std::ssize(rows.axes));
  const auto stretch = [&](const Part& part, int64_t start, int64_t count) {
    std::vector<Part::Axis> axes = part.axes;
    std::ranges::replace(axes, Part::Axis{kInner}, Part::Axis{kInner, start, count});
    return part_of(part.name, axes, body_).value_or(part);
  };
  if (rows.axes[axis] != Part::Axis{kInner} || std::ranges::count(matrix.axes, Part::Axis{kInner}) == 0) {
    return std::nullopt;
  }
  Polynomial sum;
  int64_t start = 0;
  for (const std::string& piece : concat.input()) {
    const int64_t count = body_.fact(piece).dim(axis).if_known().value_or(0);
    if (count < 1 || count >= width) return std::nullopt;
    const Result term = weighted(stretch(rows, start, count), stretch(matrix, start, count), count);
    if (!term) return std::nullopt;
    sum = sum + *term;
    start += count;
  }
  return sum;
}

}  // namespace scanify::native
