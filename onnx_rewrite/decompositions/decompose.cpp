#include "onnx_rewrite/decompositions/decompose.hpp"

#include <algorithm>
#include <map>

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

std::vector<const DecompositionOf*> decompositions_of(const NodeProto& node, Scope& scope) {
  static const auto table = [] {
    std::multimap<std::string_view, DecompositionOf> by_operator;
    for (const Decompositions& group :
         {limit_decompositions(), logic_decompositions(), shape_decompositions(), slice_decompositions(),
          broadcast_decompositions(), product_decompositions(), arithmetic_decompositions(),
          activation_decompositions(), normalization_decompositions(), window_decompositions(),
          fourier_decompositions(), barrier_decompositions()}) {
      for (const DecompositionOf& entry : group) {
        for (const std::string_view op_type : entry.op_types) by_operator.emplace(op_type, entry);
      }
    }
    return by_operator;
  }();
  static const DecompositionOf of_constants{.decomposition = as_constants};
  static const DecompositionOf of_any_operator{.decomposition = on_copies_of_regrouped_operands};
  static const DecompositionOf of_activations{.decomposition = after_two_negations};

  std::vector<const DecompositionOf*> found;
  if (reads_only_stored_values(node, scope)) found.push_back(&of_constants);
  if (is_standard_domain(node.domain())) found.push_back(&of_any_operator);
  if (is_fusable_activation(node)) found.push_back(&of_activations);
  const std::string key = is_standard_domain(node.domain()) ? node.op_type() : node.domain() + ":" + node.op_type();
  for (auto [entry, end] = table.equal_range(key); entry != end; ++entry) found.push_back(&entry->second);
  return found;
}

std::optional<Patch> apply_decomposition(const Site& site, Decomposition decomposition, Leeway leeway,
                                         const Accepts& accepts) {
  NodeFactory f(site.graph, label_of(site.node));
  try {
    const Values values = decomposition({{site.node, f.scope()}, f, leeway, &accepts});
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
  explicit DecompositionSearch(const Accepts& accepts, Leeway leeway = {}, bool may_approximate = false)
      : accepts_(accepts), leeway_(leeway), may_approximate_(may_approximate) {}

  /// These are in the patch that was found.
  const std::vector<std::string_view>& approximations() const { return approximations_; }

  std::optional<Patch> find(const Site& site) {
    constexpr size_t kDeepest = 8;
    if (in_use_.size() >= kDeepest || lacks_an_operand(site.node, site.graph.editor().opset())) return std::nullopt;
    // The graph keeps these facts. The operator's own inference may know more than that of the nodes that replace it.
    for (const std::string& output : site.node.output()) site.graph.fact(output);
    for (const DecompositionOf* entry : decompositions_of(site.node, site.graph)) {
      if (std::ranges::count(in_use_, entry->decomposition) > 0) continue;  // Sub by Neg by Sub would never end.
      const bool is_exact = entry->approximation.empty();
      if (!is_exact && !may_approximate_) continue;
      std::optional<Patch> patch = apply_decomposition(site, entry->decomposition, leeway_, accepts_);
      const size_t before = approximations_.size();
      if (!is_exact) approximations_.push_back(entry->approximation);
      in_use_.push_back(entry->decomposition);
      const bool fits = patch && make_accepted(*patch, site);
      in_use_.pop_back();
      if (fits) return patch;
      approximations_.resize(before);
    }
    return std::nullopt;
  }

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
      std::optional<Patch> better =
          is_constant ? apply_decomposition(inner, as_constants, leeway_, accepts_) : std::nullopt;
      if (better || accepts_(inner.node, inner.graph)) return better;
      better = find(inner);
      fits = better.has_value();
      return better;
    });
    return fits;
  }

 private:
  const Accepts& accepts_;
  Leeway leeway_;
  bool may_approximate_;
  std::vector<Decomposition> in_use_;
  std::vector<std::string_view> approximations_;
};

}  // namespace

bool Operation::accepts(const std::function<void(NodeFactory&)>& build) const {
  NodeFactory trial = f.body();
  build(trial);
  Nodes nodes = trial.take_body();
  Graph graph(f.scope(), nodes, {});
  return is_accepted != nullptr && !nodes.empty() && (*is_accepted)(*nodes.rbegin(), graph);
}

std::optional<Patch> decomposed(const Site& site, const Accepts& accepts) {
  return DecompositionSearch(accepts).find(site);
}

bool decompose(Patch& patch, const Site& site, const Accepts& accepts) {
  return DecompositionSearch(accepts).make_accepted(patch, site);
}

bool decompose(Editor& editor, const Accepts& accepts, Approximations* approximations) {
  bool has_replaced = false;
  editor.names().make_unique(editor.graph());
  const SensitiveValues sensitive = find_sensitive_values(editor);
  Graph(editor, kTrustOnlyFixedSizes).rewrite_nested([&](const Site& site) -> std::optional<Patch> {
    if (accepts(site.node, site.graph)) return std::nullopt;
    const std::string& result = output_of(site.node, 0);
    const Leeway leeway{!sensitive.to_rounding.contains(result), !sensitive.to_absolute_error.contains(result)};
    DecompositionSearch search(accepts, leeway, approximations != nullptr);
    std::optional<Patch> patch = search.find(site);
    for (const std::string_view text : search.approximations()) approximations->emplace(text);
    has_replaced = has_replaced || patch;
    return patch;
  });
  if (has_replaced) editor.prune();
  return has_replaced;
}

}  // namespace onnx_rewrite
