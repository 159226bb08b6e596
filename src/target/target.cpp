#include "src/target/target.hpp"

#include <algorithm>

namespace scanify {
namespace {

Obstacle first_that_applies(const Target::Restrictions& restrictions, const NodeProto& node, Graph& graph) {
  if (restrictions.empty()) return std::nullopt;
  for (const std::string& key :
       {node.op_type(), node.domain() + ":" + node.op_type(), std::string(Target::kEveryOperator)}) {
    const auto found = restrictions.find(key);
    if (found == restrictions.end()) continue;
    for (const Restriction& restriction : found->second) {
      if (restriction.applies_to(node, graph)) return Declined{restriction.text()};
    }
  }
  return std::nullopt;
}

}  // namespace

Obstacle Target::obstacle(const NodeProto& node, Graph& graph) const {
  if (Obstacle wrong = first_that_applies(wrong_uses, node, graph)) return wrong;
  if (!has(node.op_type()) && !has(node.domain() + ":" + node.op_type())) return Declined();
  return first_that_applies(restrictions, node, graph);
}

bool Target::is_slow(const NodeProto& node, Graph& graph) const {
  return first_that_applies(slow_uses, node, graph).has_value();
}

bool Target::hands_over(const NodeProto& node, Graph& graph) const {
  return (falls_back_on(node.op_type()) || falls_back_on(node.domain() + ":" + node.op_type())) &&
         !first_that_applies(wrong_uses, node, graph);
}

bool Target::lacks(Type type) const {
  return std::ranges::any_of(std::array{&restrictions, &wrong_uses}, [&](const Restrictions* by_operator) {
    const auto for_all = by_operator->find(kEveryOperator);
    return for_all != by_operator->end() && std::ranges::count(for_all->second, type, &Restriction::type) > 0;
  });
}

}  // namespace scanify
