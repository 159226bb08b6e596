#include "src/verify/run/taps.hpp"

#include <algorithm>
#include <list>
#include <map>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/order.hpp"
#include "onnx_rewrite/passes/inline_functions.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"
#include "src/import/layer/layer.hpp"
#include "src/import/recurrence.hpp"
#include "src/runtime/probe.hpp"

namespace scanify {
namespace {

/// A graph that runs at most once: the main one, or a branch of an If in such a graph.
struct Place {
  GraphProto* graph = nullptr;
  std::string location;
  NodeProto* owner = nullptr;
  const Place* outer = nullptr;
};

struct Definition {
  const Place* place;
  std::string* name;  // Among its node's outputs.
};

class Definitions {
 public:
  explicit Definitions(GraphProto& main) { add({.graph = &main}); }

  size_t count(const std::string& name) const { return by_name_.count(name); }

  /// Branches may use one name for different values. A name that `is_unique` may have moved out of its branch.
  const Definition* find(const LayerValue& value, bool is_unique) const {
    for (auto [entry, end] = by_name_.equal_range(value.name); entry != end; ++entry) {
      if (is_unique || entry->second.place->location == value.location) return &entry->second;
    }
    return nullptr;
  }

 private:
  void add(Place added) {
    const Place& place = places_.emplace_back(std::move(added));
    for (NodeProto& node : *place.graph->mutable_node()) {
      for (std::string& output : *node.mutable_output()) by_name_.emplace(output, Definition{&place, &output});
      if (!is_op(node, "If")) continue;
      for (GraphProto* branch : subgraphs(node)) {
        add({branch, location_of(*branch, node, place.location), &node, &place});
      }
    }
  }

  std::list<Place> places_;
  std::multimap<std::string, Definition> by_name_;
};

/// Hands the value outwards through each If, whose other branch gives an empty tensor for it.
void add_output(const Definition& value, Type type, const std::string& output) {
  const auto add_result = [&](GraphProto& graph, NodeProto node) {
    *graph.add_output() = declare(node.output(0), {type});
    graph.mutable_node()->Add(std::move(node));
  };
  std::string source = *value.name;
  const Place* place = value.place;
  for (int depth = 0; place->outer != nullptr; place = place->outer, ++depth) {
    NodeProto empty = make_node("Constant", {}, fmt::format("{}/unreached_{}", output, depth));
    AttributeProto& content = *empty.add_attribute();
    content.set_name("value");
    content.set_type(AttributeProto::TENSOR);
    *content.mutable_t() = to_proto(Tensor(type, {0}, std::string()));
    for (GraphProto* branch : subgraphs(*place->owner)) {
      add_result(*branch, branch == place->graph
                              ? make_node("Identity", {source}, fmt::format("{}/reached_{}", output, depth))
                              : empty);
    }
    source = *place->owner->add_output() = fmt::format("{}/if_{}", output, depth);
  }
  add_result(*place->graph, make_node("Identity", {source}, output));
}

void add_layer_values(const Site& site, std::vector<LayerValue>& values) {
  for (int at = 0; at < site.node.output_size(); ++at) {
    const std::string& output = site.node.output(at);
    if (!site.graph.is_read(output)) continue;
    if (const auto list = is_op(site.node, "Loop") ? site.graph.fact(input_of(site.node, 2 + at)).item : nullptr) {
      // A Loop that collects its steps in a list is compared where that is stacked.
      for (const NodeProto* reader : site.graph.consumers(output)) {
        if (is_op(*reader, "ConcatFromSequence")) {
          values.push_back({label_of(site.node), site.location, output_of(*reader, 0), list->type});
        }
      }
      continue;
    }
    Type type = site.graph.fact(output).type;
    // Behind another domain's operator only the weights may tell it.
    if (type == Type::unknown && is_layer(site.node)) {
      type = is_8_bit_lstm(site.node) ? Type::float32 : site.graph.fact(input_of(site.node, 1)).type;
    }
    values.push_back({label_of(site.node), site.location, output, type});
  }
}

}  // namespace

std::vector<LayerValue> layer_values(Model model) {
  raise_to_ir_4(model.proto);
  Editor editor(model);
  inline_functions(editor, is_recurrence);
  std::vector<LayerValue> values;
  visit_nodes(editor, [&](const Site& site) {
    if (is_recurrence(site.node)) add_layer_values(site, values);
  });
  return values;
}

std::vector<Tap> add_taps(const std::vector<LayerValue>& values, Model& first, Model& second) {
  GraphProto& graph = *first.proto.mutable_graph();
  const Definitions in_first(graph);
  const Definitions in_second(*second.proto.mutable_graph());
  std::vector<Tap> taps;
  for (const LayerValue& value : values) {
    const Definition* own = in_first.find(value, false);
    const Definition* other = in_second.find(value, in_first.count(value.name) + in_second.count(value.name) == 2);
    if (own == nullptr || other == nullptr || !is_computable(value.type)) continue;
    const std::string stem = fmt::format("onnx_scanify/tap_{}", taps.size());
    const Tap& tap = taps.emplace_back(Tap{value.layer, stem, stem + "/input", value.name});
    add_output(*other, value.type, tap.output);
    *own->name = stem + "/own";
    add_output(*own, value.type, tap.output);
    *graph.add_input() = declare(tap.input, {value.type});
    NodeProto& feed = *own->place->graph->add_node() = make_node("Identity", {tap.input}, value.name);
    feed.set_name(tap.input);
  }
  sort_nodes(graph);
  return taps;
}

bool runs_any_of(const std::set<std::string>& labels, Model model, Trials& trials) {
  std::vector<std::string> lists;
  Editor editor(model);
  rewrite_nodes(editor, [&](const Site& site) -> std::optional<Patch> {
    if (!is_recurrence(site.node) || !labels.contains(label_of(site.node))) return std::nullopt;
    NodeFactory f(site.graph, "probe");
    f.add(probe_of(f.name_of(f.number(Type::float32, 0)), lists.emplace_back(f.fresh("runs"))));
    f.add(site.node);
    return f.take_patch();
  });
  editor.constants().place(model);
  import_probes(model.proto);

  Session session(model, Optimization::none);  // The optimizer would drop the probes, which nothing reads.
  for (int64_t number = 0; number < trials.count(); ++number) {
    NamedLists seen = session.run(trials.inputs(number).feeds);
    for (const std::string& list : lists) {
      if (!seen[list].empty()) return true;
    }
  }
  return false;
}

}  // namespace scanify
