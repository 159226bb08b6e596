#include "onnx_rewrite/expressions/expressions.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/evaluate.hpp"
#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

/// A few elements tell most weights apart, so that a large model is not read.
std::string first_elements(Tensor tensor) {
  constexpr int64_t kFew = 256;
  const std::string header = fmt::format("{} {} ", name_of(tensor.type()), fmt::join(tensor.shape(), ","));
  for (int64_t axis = 0; axis < tensor.rank() && tensor.size() > kFew; ++axis) {
    const int64_t in_one_place = tensor.size() / tensor.shape()[axis];
    tensor = tensor.slice(axis, 0, std::max<int64_t>(kFew / in_one_place, 1));
  }
  return header + tensor.bytes();
}

/// Whether the rows of `indices` list all places of the first axes in order, with `axis` held at one of them.
bool lists_one_slice(const Ints& indices, Shape sizes, int64_t axis) {
  sizes[axis] = 1;
  const int64_t depth = std::ssize(sizes);
  if (element_count(sizes) != std::ssize(indices) / depth) return false;
  for (int64_t row = 0; row < std::ssize(indices) / depth; ++row) {
    for (int64_t at = depth - 1, rest = row; at >= 0; rest /= sizes[at--]) {
      if (indices[(row * depth) + at] != (at == axis ? indices[axis] : rest % sizes[at])) return false;
    }
  }
  return true;
}

}  // namespace

size_t Expressions::KeyHash::operator()(const ExpressionIds& key) const {
  size_t hash = 0;
  for (const ExpressionId id : key) hash = (hash * 1'000'003) + id;
  return hash;
}

ExpressionId Expressions::add(Expression expression) {
  all_.push_back(std::move(expression));
  return static_cast<ExpressionId>(all_.size()) - 1;
}

ExpressionId Expressions::opaque(const std::string& name) { return add({.fact = graph_.fact(name), .name = name}); }

ExpressionId Expressions::constant(const Tensor& tensor) {
  std::vector<KnownConstant>& alike = constants_[first_elements(tensor)];
  const auto hash_of = [](const Tensor& each) { return std::hash<std::string>()(each.bytes()); };
  const std::optional<size_t> hash = alike.empty() ? std::nullopt : std::optional(hash_of(tensor));
  for (KnownConstant& known : alike) {
    const std::optional<Tensor>& other = all_[known.id].constant;
    if (other && !known.hash) known.hash = hash_of(*other);
    if (other && known.hash == hash && other->bytes() == tensor.bytes()) return known.id;
  }
  alike.push_back({add({{Computation::Kind::constant}, {}, {tensor.type(), sizes_of(tensor.shape())}, tensor}), hash});
  return alike.back().id;
}

Computation Expressions::numbered(Computation computation, const std::string& text) {
  const auto [number, is_new] = computations_.insert(text, computation_count_);
  if (is_new) ++computation_count_;
  computation.number = number;
  return computation;
}

ExpressionId Expressions::find(const Computation& computation, ExpressionIds operands) const {
  operands.push_back(computation.number);
  const auto found = by_key_.find(operands);
  return found != by_key_.end() ? found->second : kNoExpression;
}

ExpressionId Expressions::find_or_add(const Computation& computation, const ExpressionIds& operands, const Fact& fact) {
  ExpressionIds key = operands;
  key.push_back(computation.number);
  const auto [entry, is_new] = by_key_.try_emplace(std::move(key));
  if (is_new) entry->second = add({computation, operands, {fact.type, fact.shape}});
  return entry->second;
}

ExpressionId Expressions::part(ExpressionId whole, int64_t axis, int64_t start, int64_t count) {
  const Expression& data = all_[whole];
  if (data.fact.dim(axis) == count) return whole;
  // A step may read back what the step before has appended or written.
  if (data.is_op("Concat") && data.operands.size() == 2 && data.fact.dim(axis) == start + count &&
      checked_axis(int_attribute(*data.computation.node, "axis", 0), data.fact.rank()) == axis &&
      all_[data.operands[1]].fact.dim(axis) == count) {
    return data.operands[1];
  }
  if (const std::optional<Overwrite> last = count == 1 ? as_overwrite(whole) : std::nullopt) {
    if (last->axis == axis && last->place == start) return last->update;
  }

  const Computation computation = numbered({Computation::Kind::part, nullptr, axis, start, count},
                                           fmt::format("part {} {} {}", axis, start, count));
  if (const ExpressionId id = find(computation, {whole}); id != kNoExpression) return id;
  const bool is_graph_read = std::ssize(all_) >= graph_size_;
  if (is_graph_read && data.constant) return constant(data.constant->slice(axis, start, count));
  Sizes shape = required(data.fact.shape);
  shape[axis] = count;
  return find_or_add(computation, {whole}, {data.fact.type, shape});
}

ExpressionId Expressions::with_unit_axes(ExpressionId id, const Sizes& shape) {
  if (all_[id].is(Computation::Kind::unit_axes)) id = all_[id].operands[0];
  const Expression& data = all_[id];
  if (data.fact.shape == shape) return id;
  if (data.constant) return constant(data.constant->reshaped(required(numbers_in(shape))));
  std::string text = "units ";
  for (const Size& size : shape) text += size == 1 ? '1' : '_';
  return find_or_add(numbered({Computation::Kind::unit_axes}, text), {id}, {data.fact.type, shape});
}

ExpressionId Expressions::zeros(const Fact& fact) {
  const std::optional<Shape> shape = fact.fixed_shape();
  const std::optional<int64_t> count = shape ? element_count(*shape) : std::nullopt;
  if (!shape || !count || !is_computable(fact.type)) return kNoExpression;
  if (!graph_.editor().reserve_folding_bytes(*count * bytes_of(fact.type))) return kNoExpression;
  return constant(scalar(fact.type, 0).broadcast(*shape));
}

std::optional<Overwrite> Expressions::as_overwrite(ExpressionId scatter) {
  const Expression& written = all_[scatter];
  const bool is_by_elements = written.is_op("ScatterElements");
  if ((!is_by_elements && !written.is_op("ScatterND")) || written.operands.size() != 3 ||
      std::ranges::count(written.operands, kNoExpression) > 0 ||
      string_attribute(*written.computation.node, "reduction", "none") != "none") {
    return std::nullopt;
  }
  const std::optional<Shape> shape = all_[written.operands[0]].fact.fixed_shape();
  const std::optional<Tensor>& indices = all_[written.operands[1]].constant;
  const std::optional<Sizes>& update = all_[written.operands[2]].fact.shape;
  if (!shape || !indices || !update || indices->size() == 0 || indices->rank() == 0) return std::nullopt;
  const Ints places = to_ints(*indices);
  const int64_t rank = std::ssize(*shape);
  const int64_t depth = is_by_elements ? rank : indices->shape().back();
  for (int64_t axis = 0; axis < depth && depth <= rank; ++axis) {
    Shape slice = *shape;
    const int64_t size = std::exchange(slice[axis], 1);
    const int64_t place = places[is_by_elements ? 0 : axis];
    const int64_t own_axis = int_attribute(*written.computation.node, "axis", 0);
    const bool fits = is_by_elements ? (own_axis == axis || own_axis == axis - rank) && indices->shape() == slice &&
                                           places == Ints(places.size(), place)
                                     : lists_one_slice(places, {shape->begin(), shape->begin() + depth}, axis);
    if (!fits || size < 2 || place < -size || place >= size || !differ_only_in_unit_axes(*update, sizes_of(slice))) {
      continue;
    }
    return Overwrite{written.operands[0], axis, checked_axis(place, size),
                     with_unit_axes(written.operands[2], sizes_of(slice))};
  }
  return std::nullopt;
}

ExpressionId Expressions::apply(ExpressionId like, const ExpressionIds& operands) {
  const Expression& example = all_[like];
  const Computation& computation = example.computation;
  switch (computation.kind) {
    case Computation::Kind::node: return apply_node(computation, operands, example.fact);
    case Computation::Kind::output: return find_or_add(computation, operands, example.fact);
    case Computation::Kind::part: return part(operands[0], computation.axis, computation.start, computation.count);
    case Computation::Kind::unit_axes: return with_unit_axes(operands[0], required(example.fact.shape));
    default: return like;
  }
}

ExpressionId Expressions::apply_node(const Computation& computation, const ExpressionIds& operands, const Fact& fact) {
  const NodeProto& node = *computation.node;
  ExpressionId id = find(computation, operands);
  if (id == kNoExpression && operands.size() == 2 && is_any_op(node, {"Add", "Mul"})) {
    id = find(computation, {operands[1], operands[0]});
  }
  if (id == kNoExpression) id = without_zeros(node, operands, fact);
  if (id == kNoExpression) id = folded(node, operands, fact);
  return id != kNoExpression ? id : find_or_add(computation, operands, fact);
}

bool Expressions::is_zeros(ExpressionId id) const {
  if (id == kNoExpression) return false;
  const std::optional<Tensor>& tensor = all_[id].constant;
  return tensor && all_zero(*tensor);
}

ExpressionId Expressions::without_zeros(const NodeProto& node, const ExpressionIds& operands, const Fact& fact) {
  if (operands.size() < 2 || std::ranges::count(operands, kNoExpression) > 0) return kNoExpression;
  for (const int side : {0, 1}) {
    const ExpressionId other = operands[1 - side];
    const bool is_a_sum = is_op(node, "Add") || (is_op(node, "Sub") && side == 1);
    if (!(is_a_sum || is_any_op(node, {"Gemm", "MatMul"})) || !is_zeros(operands[side])) continue;
    if (is_a_sum) return fact.shape && all_[other].fact.shape == fact.shape ? other : kNoExpression;

    const std::optional<Tensor>& weights = all_[other].constant;
    const bool is_plain = float_attribute(node, "alpha", 1) == 1 && float_attribute(node, "beta", 1) == 1;
    const ExpressionId product = weights && is_plain && all_finite(*weights) ? zeros(fact) : kNoExpression;
    if (product == kNoExpression || operands.size() == 2) return product;
    const Computation sum = numbered({Computation::Kind::node, &sum_}, "node " + operation_of(sum_));
    return apply_node(sum, {product, operands[2]}, fact);
  }
  return kNoExpression;
}

ExpressionId Expressions::folded(const NodeProto& node, const ExpressionIds& operands, const Fact& fact) {
  Operands tensors;
  for (const ExpressionId operand : operands) {
    if (!tensors.emplace_back(operand != kNoExpression ? all_[operand].constant : std::nullopt) &&
        operand != kNoExpression) {
      return kNoExpression;
    }
  }
  NodeProto with_operands = node;  // The rules count the operands of the node.
  with_operands.clear_input();
  for (const std::optional<Tensor>& tensor : tensors) with_operands.add_input(tensor ? "operand" : "");
  const auto results = node.output_size() == 1 ? evaluate(with_operands, tensors, graph_.editor()) : std::nullopt;
  return results && fact.fixed_shape() == results->front().shape() ? constant(results->front()) : kNoExpression;
}

}  // namespace onnx_rewrite
