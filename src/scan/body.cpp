#include "src/scan/body.hpp"

#include <algorithm>

namespace scanify {
namespace {

std::vector<std::string*> returned_names(Scan& scan) {
  std::vector<std::string*> names;
  for (Scan::State& state : scan.states) names.push_back(&state.next);
  for (Scan::ScannedTensor& output : scan.outputs) names.push_back(&output.step);
  return names;
}

}  // namespace

Body::Body(Scan& scan, NodeFactory& outer) : Graph(outer.scope(), scan.body, returned_names(scan)) {
  for (const Scan::State& state : scan.states) assume(state.current, {state.fact.type, state.fact.shape});
  for (const Scan::ScannedTensor& input : scan.inputs) assume(input.step, input.fact);
}

void rewrite_body(Scan& scan, NodeFactory& outer, const BodyRewrite& rewrite) {
  Body(scan, outer).rewrite([&](const Site& site) -> std::optional<Patch> {
    NodeFactory f(site.graph, outer.prefix());
    const std::optional<Values> values = rewrite(site, f);
    if (!values) return std::nullopt;
    for (int at = 0; at < std::ssize(*values); ++at) f.replace_uses(site.node.output(at), (*values)[at]);
    return f.take_patch();
  });
}

void append_to_body(Scan& scan, NodeFactory& body) {
  for (NodeProto& node : body.take_body()) scan.body.Add(std::move(node));
}

NameSet varying_names(const Scan& scan) {
  NameSet names;
  for (const Scan::State& state : scan.states) names.insert(state.current);
  for (const Scan::ScannedTensor& input : scan.inputs) names.insert(input.step);
  for (const NodeProto& node : scan.body) names.insert(node.output().begin(), node.output().end());
  names.erase("");
  return names;
}

NameSet read_names(const Scan& scan) {
  NameSet names;
  for (const Scan::State& state : scan.states) names.insert(state.next);
  for (const Scan::ScannedTensor& output : scan.outputs) names.insert(output.step);
  for (const NodeProto& node : scan.body) {
    for (std::string& name : reads(node)) names.insert(std::move(name));
  }
  names.erase("");
  return names;
}

void remove_dead_code(Scan& scan) {
  NameSet results;
  Renames carried;
  for (const Scan::State& state : scan.states) {
    carried[state.current] = state.next;
    if (!state.last.empty()) results.insert(state.current);
  }
  for (const Scan::ScannedTensor& output : scan.outputs) results.insert(output.step);
  NameSet needed = remove_dead_nodes(scan.body, results, carried);
  std::erase_if(scan.states, [&](const Scan::State& state) { return !needed.contains(state.current); });
  const auto is_dead = [&](const Scan::ScannedTensor& input) { return !needed.contains(input.step); };
  if (!scan.inputs.empty() && std::ranges::all_of(scan.inputs, is_dead)) needed.insert(scan.inputs[0].step);
  std::erase_if(scan.inputs, is_dead);
}

}  // namespace scanify
