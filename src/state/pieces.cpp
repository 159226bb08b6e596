#include "src/state/pieces.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/reshape.hpp"

namespace scanify {

StatePieces::StatePieces(const Nodes& nodes, StatePairs states, Scope& scope)
    : states_(std::move(states)), scope_(scope), origins_(nodes, scope) {
  for (const auto& [current, next] : states_) {
    const bool keeps_its_shape = scope.fact(current).shape == scope.fact(next).shape;
    next_by_state_[current] = keeps_its_shape ? origins_.of(next) : std::nullopt;
  }
  for (const NodeProto& node : nodes) {
    for (const std::string& output : node.output()) {
      const ElementList elements = origins_.is_moved(output) ? required(origins_.of(output)) : ElementList();
      if (!elements.empty()) values_by_first_element_[elements[0]].push_back(output);
    }
  }
}

std::optional<ElementList> StatePieces::elements_of_states(const std::string& name) {
  const ElementList elements =
      origins_.is_moved(name) || states_.contains(name) ? origins_.of(name).value_or(ElementList()) : ElementList();
  const auto is_of_a_state = [&](const Element& each) { return states_.contains(origins_.name_of(each.source)); };
  return !elements.empty() && std::ranges::all_of(elements, is_of_a_state) ? std::optional(elements) : std::nullopt;
}

std::optional<ElementList> StatePieces::next_elements(const std::string& piece) {
  std::optional<ElementList> elements = elements_of_states(piece);
  if (!elements) return std::nullopt;
  for (Element& element : *elements) {
    const std::optional<ElementList>& next = next_by_state_.at(origins_.name_of(element.source));
    if (!next) return std::nullopt;
    element = next->at(element.place);
  }
  return elements;
}

std::string StatePieces::next_of(const std::string& piece) {
  const std::optional<ElementList> wanted = next_elements(piece);
  if (!wanted) return "";
  std::vector<std::string> candidates = values_by_first_element_[wanted->front()];
  candidates.insert(candidates.begin(), origins_.name_of(wanted->front().source));
  std::string found;
  for (const std::string& candidate : candidates) {
    if (!has_same_count(scope_.fact(candidate), scope_.fact(piece))) continue;
    const bool has_its_shape = scope_.fact(candidate).shape == scope_.fact(piece).shape;
    if ((found.empty() || has_its_shape) && origins_.of(candidate) == wanted) found = candidate;
  }
  return found;
}

bool StatePieces::is_next_of(const std::string& piece, const std::string& value) {
  const auto state = states_.find(before_reshapes(piece, scope_));
  if (state != states_.end() && before_reshapes(state->second, scope_) == before_reshapes(value, scope_)) return true;
  const std::optional<ElementList> wanted = next_elements(piece);
  return wanted && origins_.of(value) == wanted;
}

}  // namespace scanify
