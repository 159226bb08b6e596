#include "onnx_rewrite/transform/declarations.hpp"

#include <algorithm>
#include <set>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/transform/rewrite.hpp"

namespace onnx_rewrite {
namespace {

/// The values and all that they are computed from, by name across the graphs.
NameSet upstream_of(std::vector<std::string> pending, const GraphProto& graph) {
  std::unordered_multimap<std::string, const NodeProto*> sources;
  for_each_node(graph.node(), [&](const NodeProto& node) {
    for (const std::string& output : node.output()) sources.emplace(output, &node);
    for (const GraphProto* inner : subgraphs(node)) {
      for (const ValueInfoProto& input : inner->input()) sources.emplace(input.name(), &node);
    }
  });
  std::unordered_set<const NodeProto*> visited;
  const auto visit = [&](const NodeProto& node) {
    if (!visited.insert(&node).second) return;
    for (std::string& name : reads(node)) pending.push_back(std::move(name));
    if (is_op(node, "Loop")) return;  // No size in its body can be inferred, so none could be confirmed.
    for (const GraphProto* inner : subgraphs(node)) {
      for (const ValueInfoProto& output : inner->output()) pending.push_back(output.name());
    }
  };
  NameSet upstream{""};
  while (!pending.empty()) {
    const auto [name, is_new] = upstream.insert(std::move(pending.back()));
    pending.pop_back();
    if (!is_new) continue;
    for (auto [source, end] = sources.equal_range(*name); source != end; ++source) visit(*source->second);
  }
  return upstream;
}

/// Whether it gives a number for a size that is another, or that an input leaves free.
bool contradicts(const Fact& declared, const Fact& inferred, const std::set<int64_t>& free_sizes) {
  for (int64_t axis = 0; axis < declared.rank(); ++axis) {
    const int64_t size = inferred.dim(axis);
    const bool is_certain = is_known(size) || free_sizes.contains(size);
    if (is_certain && is_known(declared.dim(axis)) && declared.dim(axis) != size) return true;
  }
  return false;
}

/// Whether it takes data for static, which inference does not confirm.
bool claims_static(const Fact& declared, const Fact& inferred) {
  return is_floating(declared.type) && declared.shape && !declared.shape->empty() && all_known(*declared.shape) &&
         declared.shape != inferred.shape;
}

void open_unconfirmed(ValueInfoProto& info, const Fact& inferred) {
  int64_t axis = 0;
  for (auto& dim : *mutable_shape(info).mutable_dim()) {
    if (dim.dim_value() != inferred.dim(axis++)) dim.clear_dim_value();
  }
}

}  // namespace

void fix_declared_sizes(Editor& editor, const Dims& fixed) {
  Scope scope(editor);
  for (auto* infos : {editor.graph().mutable_output(), editor.graph().mutable_value_info()}) {
    for (ValueInfoProto& info : *infos) {
      const Fact declared = declared_fact(info, fixed);
      const Fact inferred = scope.fact(info.name());
      for (int axis = 0; declared.rank() == inferred.rank() && axis < declared.rank(); ++axis) {
        if (!all_known({declared.dim(axis), inferred.dim(axis)})) continue;
        mutable_shape(info).mutable_dim(axis)->set_dim_value(inferred.dim(axis));
      }
    }
  }
}

std::vector<std::string> open_stale_sizes(Editor& editor, std::vector<std::string> values, bool inputs_were_free) {
  const NameSet upstream = upstream_of(std::move(values), editor.graph());
  std::unordered_map<std::string, std::vector<ValueInfoProto*>> suspects;
  for_each_graph(editor.graph(), [&](GraphProto& graph) {
    for (auto* infos : {graph.mutable_output(), graph.mutable_value_info()}) {
      for (ValueInfoProto& info : *infos) {
        if (upstream.contains(info.name())) suspects[info.name()].push_back(&info);
      }
    }
  });
  if (suspects.empty()) return {};

  Scope scope(editor);
  std::set<int64_t> free_sizes;
  for (const ValueInfoProto& input : editor.graph().input()) {
    if (!upstream.contains(input.name())) continue;
    const Shape shape = scope.fact(input.name()).shape.value_or(Shape{kUnknown});
    inputs_were_free = inputs_were_free || !all_known(shape);
    std::ranges::copy_if(shape, std::inserter(free_sizes, free_sizes.end()), is_symbol);
  }
  std::vector<std::string> opened;
  const auto open_if_stale = [&](ValueInfoProto& info, const Fact& inferred) {
    const Fact declared = declared_fact(info);
    if (!contradicts(declared, inferred, free_sizes) && !(inputs_were_free && claims_static(declared, inferred)))
      return;
    open_unconfirmed(info, inferred);
    opened.push_back(info.name());
  };
  rewrite_nodes(scope, [&](const Site& site) {
    for (const std::string& name : site.node.output()) {
      for (ValueInfoProto* info : suspects[name]) open_if_stale(*info, site.scope.fact(name));
    }
    return std::nullopt;
  });
  return opened;
}

}  // namespace onnx_rewrite
