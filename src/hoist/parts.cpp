#include "src/hoist/parts.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"

namespace scanify::hoist {
namespace {

using Edges = std::vector<std::vector<int>>;

/// Whether the shapes of the node's results follow from the shapes of its operands, and from those operands that are
/// the same at every step.
bool has_steady_shapes(const NodeProto& node, const NameSet& varying, Scope& scope) {
  if (!is_standard_domain(node.domain()) || !subgraphs(node).empty()) return false;
  if (traits_of(node).elements == Elements::pointwise ||
      is_any_op(node, {"Concat", "Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"})) {
    return true;
  }
  const bool measures_any_operand =
      is_any_op(node, {"BlackmanWindow", "Compress", "ConstantOfShape", "HammingWindow", "HannWindow", "ImageDecoder",
                       "MelWeightMatrix", "NonMaxSuppression", "NonZero", "OneHot", "Range", "Resize",
                       "StringNormalizer", "StringSplit", "Unique", "Upsample"});
  for (int at = is_any_op(node, {"Resize", "Upsample"}) ? 1 : 0; at < node.input_size(); ++at) {
    const bool may_be_a_size = measures_any_operand || (at > 0 && !is_floating(scope.fact(node.input(at)).type));
    if (may_be_a_size && varying.contains(node.input(at))) return false;
  }
  return true;
}

/// Finds the values whose steps cannot be stacked into one tensor.
class Unstackables {
 public:
  Unstackables(const Scan& scan, Scope& scope) : scope_(scope) {
    for (const Scan::ScannedTensor& input : scan.inputs) add(input.step, /*varies=*/true, /*keeps_its_shape=*/true);
    for (const Scan::State& state : scan.states) add(state.current, /*varies=*/true, !scan.may_change_shapes);
    for (const NodeProto& node : scan.body) add_results(node);
  }

  bool contains(const std::string& name) const { return names_.contains(name); }

 private:
  bool has_only_known_sizes(const Fact& fact) const {
    const auto is_steady = [&](const Size& symbol) { return steady_symbols_.contains(symbol); };
    return fact.shape && std::ranges::all_of(*fact.shape, [&](const Size& size) {
             return size != kUnknown && std::ranges::all_of(size.symbols(), is_steady);
           });
  }

  void add(const std::string& name, bool varies, bool keeps_its_shape) {
    if (varies) varying_.insert(name);
    const Fact& fact = scope_.fact(name);
    const bool is_a_plain_tensor = is_computable(fact.type) && fact.shape && !fact.runtimes_disagree_on_shape();
    if (!is_a_plain_tensor || !(keeps_its_shape || has_only_known_sizes(fact))) {
      names_.insert(name);
      return;
    }
    for (const Size& size : *fact.shape) {
      if (size.symbols() == Sizes{size}) steady_symbols_.insert(size);
    }
  }

  void add_results(const NodeProto& node) {
    const std::vector<std::string> operands = reads(node);
    const auto reads_any_of = [&](const NameSet& names) {
      return std::ranges::any_of(operands, [&](const std::string& name) { return names.contains(name); });
    };
    const bool measures = is_any_op(node, {"Shape", "Size"}) && !reads_any_of(names_);
    const bool varies = !measures && (!is_repeatable(node) || reads_any_of(varying_));
    const bool keeps_shapes = !varies || (!reads_any_of(names_) && has_steady_shapes(node, varying_, scope_));
    for (const std::string& output : node.output()) {
      if (!output.empty()) add(output, varies, keeps_shapes);
    }
  }

  Scope& scope_;
  NameSet varying_;
  NameSet names_;
  std::set<Size, Size::Order> steady_symbols_;
};

/// A depth-first search, which lists each vertex once it has left it.
void add_in_order_of_finishing(int start, const Edges& edges, std::vector<bool>& is_seen, std::vector<int>& order) {
  if (is_seen[start]) return;
  is_seen[start] = true;
  for (std::vector<std::pair<int, size_t>> path{{start, 0}}; !path.empty();) {
    const int vertex = path.back().first;
    if (const size_t at = path.back().second++; at == edges[vertex].size()) {
      order.push_back(vertex);
      path.pop_back();
    } else if (const int next = edges[vertex][at]; !is_seen[next]) {
      is_seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
}

/// Kosaraju's algorithm. `needs` lists for each vertex those that must come before it.
std::vector<std::vector<int>> strongly_connected_components(const Edges& needs) {
  const auto count = static_cast<int>(needs.size());
  Edges readers(count);
  for (int vertex = 0; vertex < count; ++vertex) {
    for (const int needed : needs[vertex]) readers[needed].push_back(vertex);
  }
  std::vector<int> order;
  std::vector<bool> is_seen(count);
  for (int vertex = 0; vertex < count; ++vertex) add_in_order_of_finishing(vertex, needs, is_seen, order);

  std::vector<std::vector<int>> components;
  is_seen.assign(count, false);
  for (const int vertex : order | std::views::reverse) {
    if (is_seen[vertex]) continue;
    add_in_order_of_finishing(vertex, readers, is_seen, components.emplace_back());
    std::ranges::sort(components.back());
  }
  std::ranges::reverse(components);
  return components;
}

}  // namespace

std::vector<BodyPart> parts_of_body(const Scan& scan, Body& body) {
  // The vertices are the nodes, and then the states.
  const int nodes = scan.body.size();
  std::unordered_map<std::string, int> definers;
  std::vector<std::vector<std::string>> read;
  for (const NodeProto& node : scan.body) {
    for (const std::string& output : node.output()) definers[output] = static_cast<int>(read.size());
    read.push_back(reads(node));
  }
  for (const Scan::State& state : scan.states) {
    definers[state.current] = static_cast<int>(read.size());
    read.push_back({state.next});
  }
  definers.erase("");

  const Unstackables unstackable(scan, body);
  Edges needs(read.size());
  for (int vertex = 0; vertex < std::ssize(read); ++vertex) {
    for (const std::string& name : read[vertex]) {
      const auto definer = definers.find(name);
      if (definer == definers.end()) continue;
      needs[vertex].push_back(definer->second);
      if (unstackable.contains(name)) needs[definer->second].push_back(vertex);
    }
  }

  std::vector<BodyPart> parts;
  for (const std::vector<int>& component : strongly_connected_components(needs)) {
    BodyPart& part = parts.emplace_back();
    for (const int vertex : component) {
      if (vertex < nodes) {
        part.nodes.push_back(&scan.body[vertex]);
        continue;
      }
      const Scan::State* state = part.states.emplace_back(&scan.states[vertex - nodes]);
      part.may_change_shapes =
          part.may_change_shapes || (scan.may_change_shapes && unstackable.contains(state->current));
    }
  }
  return parts;
}

}  // namespace scanify::hoist
