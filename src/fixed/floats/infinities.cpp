#include <limits>

#include "src/fixed/floats/floats.hpp"
#include "src/fixed/operands.hpp"

namespace scanify::fixed {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Min(x, s * infinity) is x where s is above zero, and minus infinity elsewhere. Max(x, -(s * infinity)) is its
/// mirror.
Value as_a_choice(const Site& site, NodeFactory& f) {
  if (!is_any_op(site.node, {"Max", "Min"}) || site.node.input_size() != 2) return {};
  const bool is_max = is_op(site.node, "Max");
  for (const int operand : {0, 1}) {
    const NodeProto* bound = site.graph.producer(site.node.input(operand));
    if (is_max) bound = bound != nullptr && is_op(*bound, "Neg") ? site.graph.producer(input_of(*bound, 0)) : nullptr;
    if (bound == nullptr || !is_op(*bound, "Mul") || number_in(input_of(*bound, 1), site.graph) != kInfinity ||
        site.graph.fact(bound->input(1)).rank() != 0) {
      continue;
    }
    const Value keeps = f.op("Greater", {f.value(bound->input(0)), f.number(Type::float32, 0)});
    return f.op("Where", {keeps, f.value(site.node.input(1 - operand)),
                          f.number(Type::float32, is_max ? kInfinity : -kInfinity)});
  }
  return {};
}

}  // namespace

void write_infinities_as_masks(Editor& editor) { rewrite_activations(editor, as_a_choice); }

}  // namespace scanify::fixed
