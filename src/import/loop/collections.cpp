#include "src/import/loop/collections.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "src/import/loop/stacking.hpp"

namespace scanify {
namespace {

/// A state that gets one more item at each step, and that the body reads for nothing else.
struct Collection {
  int state = 0;
  std::string item;
  Fact fact;                    // This holds for each item.
  std::optional<int64_t> axis;  // A tensor grows along it. It is unset for a list.
};

/// Joining the items makes them agree in all their sizes but one, so only that one must be proved steady.
bool is_only_joined(const std::string& list, const Fact& item, Graph& graph) {
  const auto joins = [&](const NodeProto* reader) {
    const bool stacks = int_attribute(*reader, "new_axis", 0) != 0;
    return is_op(*reader, "ConcatFromSequence") && (stacks || is_known(item.dim(int_attribute(*reader, "axis", 0))));
  };
  return !graph.is_output(list) && std::ranges::all_of(graph.consumers(list), joins);
}

std::optional<Collection> collection_at(int state, const Site& loop, const GraphProto& proto, Graph& body) {
  const std::string& current = proto.input(2 + state).name();
  const std::string& next = proto.output(1 + state).name();
  const NodeProto* append = body.producer(next);
  // Exporters often hand a state out through an Identity.
  std::string result = next;
  if (append != nullptr && is_op(*append, "Identity")) append = body.producer(result = input_of(*append, 0));
  if (append == nullptr || append->input_size() != 2 || append->input(0) != current || append->input(1) == current ||
      body.consumers(current).size() != 1 || body.is_output(current) || !body.consumers(next).empty() ||
      (result != next && (body.consumers(result).size() != 1 || body.is_output(result))) ||
      std::ranges::count(proto.output(), next, &ValueInfoProto::name) != 1) {
    return std::nullopt;
  }
  Collection collection{state, append->input(1), body.fact(append->input(1))};
  const Fact& item = collection.fact;
  if (item.type == Type::unknown || !item.shape || item.runtimes_disagree_on_shape()) return std::nullopt;

  const std::string& initial = loop.node.input(2 + state);
  if (is_op(*append, "Concat")) {
    const int64_t axis = int_attribute(*append, "axis", 0);
    if (!is_known(item.dim(axis)) || loop.graph.fact(initial).rank() != item.rank()) return std::nullopt;
    collection.axis = checked_axis(axis, item.rank());
    return collection;
  }
  const NodeProto* first = loop.graph.producer(initial);
  const bool is_a_list = is_op(*append, "SequenceInsert") && first != nullptr && is_op(*first, "SequenceEmpty");
  return is_a_list && is_only_joined(output_of(loop.node, state), item, loop.graph) ? std::optional(collection)
                                                                                    : std::nullopt;
}

/// Takes the state out of the Loop, and adds the output. Returns its name.
std::string stack_the_items(const Collection& collection, NodeProto& loop, NodeFactory& f) {
  GraphProto& body = *subgraphs(loop)[0];
  while (loop.output_size() + 1 < body.output_size()) loop.add_output(f.fresh("unused"));
  loop.mutable_input()->DeleteSubrange(2 + collection.state, 1);
  loop.mutable_output()->DeleteSubrange(collection.state, 1);
  body.mutable_input()->DeleteSubrange(2 + collection.state, 1);
  body.mutable_output()->DeleteSubrange(1 + collection.state, 1);

  // The item may be a state as well, and no name may be an output twice.
  const std::string item = f.fresh("item");
  *body.add_node() = make_node("Identity", {collection.item}, item);
  *body.add_output() = declare(item, collection.fact);
  NameSet returned;
  for (const ValueInfoProto& output : body.output()) returned.insert(output.name());
  remove_dead_nodes(*body.mutable_node(), returned);
  return *loop.add_output() = f.fresh("items");
}

std::optional<Patch> with_stacked_outputs(const Site& site) {
  NodeProto loop = site.node;
  if (subgraphs(loop).size() != 1) return std::nullopt;
  GraphProto& proto = *subgraphs(loop)[0];
  const int states = loop.input_size() - 2;
  if (states < 1 || proto.input_size() != loop.input_size() ||
      proto.output_size() <= std::max(states, loop.output_size())) {
    return std::nullopt;
  }
  std::vector<Collection> collections;
  {
    Graph body(site.graph, site.node, proto);
    for (int state = states - 1; state >= 0; --state) {
      if (const auto collection = collection_at(state, site, proto, body)) collections.push_back(*collection);
    }
  }
  if (collections.empty()) return std::nullopt;

  NodeFactory f(site.graph, label_of(loop));
  loop.set_name(label_of(loop));
  std::vector<std::string> stacks;
  for (const Collection& collection : collections) stacks.push_back(stack_the_items(collection, loop, f));
  f.add(std::move(loop));
  for (size_t at = 0; const Collection& collection : collections) {
    const Value items = f.value(stacks[at++]);
    const Value initial = f.value(site.node.input(2 + collection.state));
    const Value whole = collection.axis
                            ? f.concat({initial, end_to_end(items, *collection.axis, initial, f)}, *collection.axis)
                            : f.op("SplitToSequence", {items}, {int_attr("keepdims", 0)});
    f.bind(whole, output_of(site.node, collection.state));
  }
  return f.take_patch();
}

}  // namespace

void stack_what_loops_collect(Editor& editor, const std::function<bool(const NodeProto&)>& is_wanted) {
  if (!has_op(editor.graph().node(), "Loop")) return;
  NameSet lists;
  rewrite_nodes(editor, [&](const Site& site) -> std::optional<Patch> {
    if (lists.contains(input_of(site.node, 0))) return stack_directly(site);
    std::optional<Patch> patch =
        is_op(site.node, "Loop") && is_wanted(site.node) ? with_stacked_outputs(site) : std::nullopt;
    if (patch) lists.insert(site.node.output().begin(), site.node.output().end());
    return patch;
  });
  if (!lists.empty()) editor.prune();
}

}  // namespace scanify
