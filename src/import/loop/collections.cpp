#include "src/import/loop/collections.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/lists.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/import/loop/stacking.hpp"

namespace scanify {
namespace {

/// A state that gets one more item at each step, and that the body reads for nothing else.
struct Collection {
  int state = 0;
  std::string item;
  Fact fact;                             // This holds for each item.
  std::optional<int64_t> axis;           // A tensor grows along it. It is unset for a list.
  std::vector<std::string> first_items;  // A list has these before the first step.
};

/// Whether the size is the same at each step, since it is a number or comes from outside the Loop.
bool is_steady(const Size& size, const Site& loop) {
  return is_known(size) || (is_symbolic(size) && std::ranges::any_of(reads(loop.node), [&](const std::string& name) {
                              return std::ranges::count(loop.graph.fact(name).shape.value_or(Sizes()), size) > 0;
                            }));
}

/// Joining the items makes them agree in all their sizes but one, so only that one must be proved equal.
bool is_only_joined(const Collection& list, const Site& loop) {
  const auto joins = [&](const NodeProto* reader) {
    const int64_t axis = int_attribute(*reader, "axis", 0);
    const Size size = list.fact.dim(axis);
    const auto has_that_size = [&](const std::string& item) { return loop.graph.fact(item).dim(axis) == size; };
    return is_op(*reader, "ConcatFromSequence") &&
           (int_attribute(*reader, "new_axis", 0) != 0 ||
            (is_steady(size, loop) && std::ranges::all_of(list.first_items, has_that_size)));
  };
  const auto has_its_rank = [&](const std::string& item) { return loop.graph.fact(item).rank() == list.fact.rank(); };
  const std::string& name = output_of(loop.node, list.state);
  return !loop.graph.is_output(name) && std::ranges::all_of(loop.graph.consumers(name), joins) &&
         std::ranges::all_of(list.first_items, has_its_rank);
}

/// The node that makes the state's next value of its current one and one more operand. It is null if there is none, or
/// if the body uses either value in another way.
const NodeProto* appending_node(int state, const GraphProto& proto, Graph& body) {
  const std::string& current = proto.input(2 + state).name();
  const std::string& next = proto.output(1 + state).name();
  const auto is_read_once = [&](const std::string& name) {
    return body.consumers(name).size() == 1 && !body.is_output(name);
  };
  const bool is_only_returned =
      body.consumers(next).empty() && std::ranges::count(proto.output(), next, &ValueInfoProto::name) == 1;
  const NodeProto* node = is_only_returned && is_read_once(current) ? body.producer(next) : nullptr;
  // Exporters often hand a state out through an Identity.
  if (node != nullptr && is_op(*node, "Identity")) {
    node = is_read_once(input_of(*node, 0)) ? body.producer(input_of(*node, 0)) : nullptr;
  }
  const bool appends =
      node != nullptr && node->input_size() == 2 && node->input(0) == current && node->input(1) != current;
  return appends ? node : nullptr;
}

std::optional<Collection> collection_at(int state, const Site& loop, const GraphProto& proto, Graph& body) {
  const NodeProto* append = appending_node(state, proto, body);
  if (append == nullptr) return std::nullopt;
  Collection collection{state, append->input(1), body.fact(append->input(1))};
  const Fact& item = collection.fact;
  if (item.type == Type::unknown || !item.shape || item.runtimes_disagree_on_shape()) return std::nullopt;

  const std::string& initial = loop.node.input(2 + state);
  if (is_op(*append, "Concat")) {
    const int64_t axis = int_attribute(*append, "axis", 0);
    if (!is_steady(item.dim(axis), loop) || loop.graph.fact(initial).rank() != item.rank()) return std::nullopt;
    collection.axis = checked_axis(axis, item.rank());
    return collection;
  }
  const auto first_items = is_op(*append, "SequenceInsert") ? items_of_list(initial, loop.graph) : std::nullopt;
  if (!first_items) return std::nullopt;
  collection.first_items = *first_items;
  return is_only_joined(collection, loop) ? std::optional(collection) : std::nullopt;
}

/// The list, as one that `stack_directly` can see through.
Value list_of(const Collection& collection, Value items, NodeFactory& f) {
  if (!collection.first_items.empty()) {
    Values parts;
    for (const std::string& item : collection.first_items) parts.push_back(f.unsqueeze(f.value(item), {0}));
    parts.push_back(end_to_end(f.unsqueeze(items, {1}), 0, parts[0], f));
    items = f.concat(parts, 0);
  }
  return f.op("SplitToSequence", {items}, {int_attr("keepdims", 0)});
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
  const bool must_keep_a_state = site.graph.editor().opset() < 11;
  if (collections.empty() || (must_keep_a_state && std::ssize(collections) == states)) return std::nullopt;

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
                            : list_of(collection, items, f);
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
