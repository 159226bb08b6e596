#include "src/scan/body.hpp"

#include <algorithm>

namespace scanify {
namespace {

void assume_inputs(const Scan& scan, Scope& scope) {
  for (const Scan::State& state : scan.states) scope.assume(state.current, {state.fact.type, state.fact.shape});
  for (const Scan::Sequence& input : scan.inputs) scope.assume(input.step, input.fact);
}

NameSet needed_names(const Scan& scan) {
  std::unordered_map<std::string, std::vector<std::string>> sources;
  for (const NodeProto& node : scan.body) {
    // The first output stands for the node, so that its inputs are listed once.
    const auto first = std::ranges::find_if(node.output(), [](const std::string& name) { return !name.empty(); });
    if (first == node.output().end()) continue;
    for (const std::string& output : node.output()) sources[output] = {*first};
    sources[*first] = reads(node);
  }
  sources.erase("");
  std::vector<std::string> pending;
  for (const Scan::State& state : scan.states) {
    sources[state.current] = {state.next};
    if (!state.last.empty()) pending.push_back(state.current);
  }
  for (const Scan::Sequence& output : scan.outputs) pending.push_back(output.step);
  NameSet needed;
  while (!pending.empty()) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (needed.insert(name).second) pending.insert(pending.end(), sources[name].begin(), sources[name].end());
  }
  return needed;
}

}  // namespace

void rewrite_body(Scan& scan, NodeFactory& outer, const BodyRewrite& rewrite) {
  NodeFactory body = outer.body();
  assume_inputs(scan, body.scope());
  Renames renames;
  for (NodeProto& node : scan.body) {
    rename_values(node, renames);
    const std::optional<Values> values = rewrite(node, body);
    if (!values) {
      body.add(std::move(node));
      continue;
    }
    for (int at = 0; at < std::ssize(*values); ++at) {
      if (!node.output(at).empty()) renames[node.output(at)] = body.name_of((*values)[at]);
    }
  }
  scan.body = body.take();
  for (Scan::State& state : scan.states) state.next = renamed(state.next, renames);
  for (Scan::Sequence& output : scan.outputs) output.step = renamed(output.step, renames);
}

BodyScope::BodyScope(const Scan& scan, NodeFactory& outer) : Scope(&outer.scope()) {
  assume_inputs(scan, *this);
  for (const NodeProto& node : scan.body) learn(node);
}

NameSet varying_names(const Scan& scan) {
  NameSet names;
  for (const Scan::State& state : scan.states) names.insert(state.current);
  for (const Scan::Sequence& input : scan.inputs) names.insert(input.step);
  for (const NodeProto& node : scan.body) names.insert(node.output().begin(), node.output().end());
  names.erase("");
  return names;
}

NameSet read_names(const Scan& scan) {
  NameSet names;
  for (const Scan::State& state : scan.states) names.insert(state.next);
  for (const Scan::Sequence& output : scan.outputs) names.insert(output.step);
  for (const NodeProto& node : scan.body) {
    for (std::string& name : reads(node)) names.insert(std::move(name));
  }
  names.erase("");
  return names;
}

void drop_dead(Scan& scan) {
  NameSet needed = needed_names(scan);
  needed.erase("");
  remove_where(scan.body, [&](const NodeProto& node) {
    return std::ranges::none_of(node.output(), [&](const std::string& name) { return needed.contains(name); });
  });
  std::erase_if(scan.states, [&](const Scan::State& state) { return !needed.contains(state.current); });
  const auto is_dead = [&](const Scan::Sequence& input) { return !needed.contains(input.step); };
  if (!scan.inputs.empty() && std::ranges::all_of(scan.inputs, is_dead)) needed.insert(scan.inputs[0].step);
  std::erase_if(scan.inputs, is_dead);
}

}  // namespace scanify
