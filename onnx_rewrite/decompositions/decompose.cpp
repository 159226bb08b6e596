#include "onnx_rewrite/decompositions/decompose.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/evaluate.hpp"
#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/analysis/sensitivity.hpp"
#include "onnx_rewrite/decompositions/decomposition.hpp"
#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {
namespace {

Values as_constants(const Operation& op) {
  Values values;
  for (const Tensor& tensor : evaluate(op.node, op.f.scope()).value_or(std::vector<Tensor>())) {
    values.push_back(op.f.constant(tensor, "constant"));
  }
  return values;
}

std::vector<Decomposition> decompositions_of(const NodeProto& node, Scope& scope) {
  static const auto table = [] {
    std::unordered_map<std::string_view, std::vector<Decomposition>> by_operator;
    for (const Decompositions& group :
         {shape_decompositions(), slice_decompositions(), broadcast_decompositions(), product_decompositions(),
          arithmetic_decompositions(), activation_decompositions(), normalization_decompositions(),
          window_decompositions(), barrier_decompositions()}) {
      for (const auto& [op_types, decomposition] : group) {
        for (const std::string_view op_type : op_types) by_operator[op_type].push_back(decomposition);
      }
    }
    return by_operator;
  }();
  const auto found = table.find(node.op_type());
  std::vector<Decomposition> decompositions;
  if (reads_only_stored_values(node, scope)) decompositions.push_back(as_constants);
  if (found != table.end() && is_standard_domain(node.domain())) {
    decompositions.insert(decompositions.end(), found->second.begin(), found->second.end());
  }
  return decompositions;
}

std::optional<Patch> apply_decomposition(const Site& site, Decomposition decomposition, Leeway leeway) {
  NodeFactory f(site.graph, label_of(site.node));
  try {
    const Values values = decomposition({{site.node, f.scope()}, f, leeway});
    for (int at = 0; at < site.node.output_size(); ++at) {
      const bool is_given = at < std::ssize(values) && values[at];
      if (!is_given && (at == 0 || site.graph.is_read(site.node.output(at)))) return std::nullopt;
    }
    return replacing(site, values, f);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Tries the decompositions depth first: the nodes of one may need decompositions of their own.
class DecompositionSearch {
 public:
  DecompositionSearch(Leeway leeway, const Accepts& accepts) : leeway_(leeway), accepts_(accepts) {}

  std::optional<Patch> find(const Site& site) {
    constexpr size_t kDeepest = 8;
    if (in_use_.size() >= kDeepest || lacks_an_operand(site.node, site.graph.editor().opset())) return std::nullopt;
    // The graph keeps these facts. The operator's own inference may know more than that of the nodes that replace it.
    for (const std::string& output : site.node.output()) site.graph.fact(output);
    for (const Decomposition decomposition : decompositions_of(site.node, site.graph)) {
      if (std::ranges::count(in_use_, decomposition) > 0) continue;  // Sub by Neg by Sub would never end.
      std::optional<Patch> patch = apply_decomposition(site, decomposition, leeway_);
      in_use_.push_back(decomposition);
      const bool fits = patch && make_accepted(*patch, site);
      in_use_.pop_back();
      if (fits) return patch;
    }
    return std::nullopt;
  }

 private:
  bool make_accepted(Patch& patch, const Site& site) {
    std::vector<std::string> names(site.node.output().begin(), site.node.output().end());
    std::vector<std::string*> outputs;
    for (std::string& name : names) outputs.push_back(&name);
    bool fits = true;
    Graph(site, patch.nodes, outputs).rewrite([&](const Site& inner) -> std::optional<Patch> {
      // A decomposition need not know which types each operator takes.
      fits = fits && !schema_fault(inner.node, inner.graph, inner.graph.editor().opset());
      if (!fits) return std::nullopt;
      const bool is_constant = reads_only_stored_values(inner.node, inner.graph) &&
                               !inner.graph.is_output(output_of(inner.node, 0)) &&
                               !expands_its_operands(inner.node, inner.graph);
      std::optional<Patch> better = is_constant ? apply_decomposition(inner, as_constants, leeway_) : std::nullopt;
      if (better || accepts_(inner.node, inner.graph)) return better;
      better = find(inner);
      fits = better.has_value();
      return better;
    });
    return fits;
  }

  Leeway leeway_;
  const Accepts& accepts_;
  std::vector<Decomposition> in_use_;
};

}  // namespace

std::optional<Patch> decomposed(const Site& site, const Accepts& accepts) {
  return DecompositionSearch({}, accepts).find(site);
}

bool decompose(Editor& editor, const Accepts& accepts) {
  bool has_replaced = false;
  editor.names().make_unique(editor.graph());
  const SensitiveValues sensitive = find_sensitive_values(editor);
  Graph(editor, kTrustOnlyFixedSizes).rewrite_nested([&](const Site& site) -> std::optional<Patch> {
    if (accepts(site.node, site.graph)) return std::nullopt;
    const std::string& result = output_of(site.node, 0);
    const Leeway leeway{!sensitive.to_rounding.contains(result), !sensitive.to_absolute_error.contains(result)};
    std::optional<Patch> patch = DecompositionSearch(leeway, accepts).find(site);
    has_replaced = has_replaced || patch;
    return patch;
  });
  if (has_replaced) editor.prune();
  return has_replaced;
}

}  // namespace onnx_rewrite
