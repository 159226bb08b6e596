#include "src/import/loop/counters.hpp"

#include <cmath>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// Up to here, every type that a counter may have counts exactly.
constexpr int64_t kMaxExact = int64_t{1} << 24;

/// An input of the body plus a constant.
struct Sum {
  std::string base;
  int64_t offset = 0;
};

bool can_count(Type type) {
  return type == Type::int32 || type == Type::int64 || type == Type::float32 || type == Type::float64;
}
bool is_exact(const Size& size) { return is_known(size) && -kMaxExact < size.number() && size.number() < kMaxExact; }

bool keeps_the_number(const NodeProto& node) {
  return is_op(node, "Cast") ? can_count(static_cast<Type>(int_attribute(node, "to", 0))) : only_reshapes(node);
}

std::optional<Sum> sum_of(const NodeProto& node, const std::unordered_map<std::string, Sum>& sums, Scope& scope) {
  for (const int side : {0, 1}) {
    const auto operand = sums.find(input_of(node, side));
    if (operand == sums.end()) continue;
    const auto& [base, offset] = operand->second;
    if (side == 0 && keeps_the_number(node)) return operand->second;
    const bool subtracts = side == 0 && is_op(node, "Sub");
    const Size term = subtracts || is_op(node, "Add") ? whole_number(input_of(node, 1 - side), scope) : kUnknown;
    if (is_exact(term) && is_exact(offset)) {
      return Sum{base, subtracts ? offset - term.number() : offset + term.number()};
    }
  }
  return std::nullopt;
}

}  // namespace

Size whole_number(const std::string& name, Scope& scope) {
  for (std::string source = name;;) {
    if (const Size number = scope.fact(source).only_element(); number != kUnknown) {
      return source == name || is_symbolic(number) || is_exact(number) ? number : kUnknown;
    }
    if (scope.constant(source)) {
      const double real = number_in(source, scope).value_or(NAN);
      return real == std::floor(real) && std::abs(real) < 1e18 ? static_cast<int64_t>(real) : kUnknown;
    }
    const NodeProto* node = scope.producer(source);
    if (node == nullptr || !keeps_the_number(*node)) return kUnknown;
    source = input_of(*node, 0);
  }
}

Counters find_counters(const Scan& scan, const std::string& iteration, Scope& body) {
  std::unordered_map<std::string, Sum> sums{{iteration, {iteration}}};
  for (const Scan::State& state : scan.states) {
    if (can_count(state.fact.type)) sums[state.current] = {state.current};
  }
  for (const NodeProto& node : scan.body) {
    const std::optional<Sum> sum = node.output_size() == 1 ? sum_of(node, sums, body) : std::nullopt;
    if (sum && !node.output(0).empty()) sums[node.output(0)] = *sum;
  }

  Counters starts{{iteration, 0}};
  for (const Scan::State& state : scan.states) {
    const auto next = sums.find(state.next);
    if (next == sums.end() || next->second.base != state.current || next->second.offset != 1) continue;
    if (const Size start = whole_number(state.initial, body); is_exact(start)) starts[state.current] = start.number();
  }
  Counters counters;
  for (const auto& [name, sum] : sums) {
    if (const auto start = starts.find(sum.base); start != starts.end()) counters[name] = start->second + sum.offset;
  }
  return counters;
}

}  // namespace scanify
