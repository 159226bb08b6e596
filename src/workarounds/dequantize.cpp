#include <algorithm>

#include "onnx_rewrite/decompositions/decomposition.hpp"
#include "onnx_rewrite/graph/functions.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/workarounds/rules.hpp"

namespace scanify::workarounds {
namespace {

/// The optimizer moves a DequantizeLinear past just these.
bool lets_quantization_through(const NodeProto& node) {
  return is_any_op(node, {"MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"});
}

/// An operand that may come from a DequantizeLinear, of a node that the optimizer treats in its own way then.
struct Reading {
  std::string original_label;
  int operand;
  bool is_in_one_graph;

  auto key() const { return std::tuple(original_label, operand, is_in_one_graph); }
};

/// Follows what DequantizeLinear nodes give through the nodes that the optimizer sees through. It takes them in order.
class DequantizedValues {
 public:
  explicit DequantizedValues(const ModelProto& model) {
    const auto has_one = [](const FunctionProto& function) { return any_node(function.node(), is_dequantize); };
    for (const FunctionProto& function : model.functions()) functions_.insert(id_of(function));
    functions_dequantize_ = std::ranges::any_of(model.functions(), has_one);  // One may call another, so all count.
    exist_ = functions_dequantize_ || any_node(model.graph().node(), is_dequantize);
  }

  bool exist() const { return exist_; }

  std::vector<Reading> readings_at(const Site& site) const {
    const int operands =
        is_any_op(site.node, {"Gemm", "MatMul"}) ? 3 : static_cast<int>(lets_quantization_through(site.node));
    std::vector<Reading> readings;
    for (int at = 0; at < operands; ++at) {
      const auto found = depths_.find(input_of(site.node, at));
      if (found == depths_.end() || site.graph.producer(found->first) == nullptr) continue;
      if (const Type type = site.graph.fact(found->first).type; !is_floating(type) && type != Type::unknown) continue;
      const Names& names = site.graph.editor().names();
      readings.push_back({names.original(label_of(site.node)), at, found->second == site.graph.depth()});
    }
    return readings;
  }

  void follow(const NodeProto& node, int depth) {
    const std::optional<int> origin = origin_depth(node, depth);
    for (const std::string& output : node.output()) {
      depths_.erase(output);  // Another branch may have used the name.
      if (origin && !output.empty()) depths_[output] = *origin;
    }
  }

 private:
  static constexpr int kHidden = -1;  // In a branch or a function that the value has left.

  static bool is_dequantize(const NodeProto& node) { return node.op_type() == "DequantizeLinear"; }  // In any domain.

  bool is_call(const NodeProto& node) const {
    return !is_standard_domain(node.domain()) && functions_.contains(id_of(node));
  }

  bool dequantizes_inside(const NodeProto& node) const {
    const auto dequantizes = [&](const NodeProto& inner) {
      return is_dequantize(inner) || (functions_dequantize_ && is_call(inner));
    };
    const auto has_one = [&](const GraphProto* branch) { return any_node(branch->node(), dequantizes); };
    return is_op(node, "If") ? std::ranges::any_of(subgraphs(node), has_one) : functions_dequantize_ && is_call(node);
  }

  std::optional<int> origin_depth(const NodeProto& node, int depth) const {
    if (dequantizes_inside(node)) return kHidden;
    if (is_dequantize(node)) return depth;
    const bool hides_its_nodes = is_call(node) || is_op(node, "If");
    // The optimizer drops a node that does nothing, and then sees what is behind it.
    if (!hides_its_nodes && !lets_quantization_through(node) && !traits_of(node).may_do_nothing) return std::nullopt;
    for (const std::string& name : reads(node)) {
      if (const auto found = depths_.find(name); found != depths_.end()) {
        return hides_its_nodes ? kHidden : found->second;
      }
    }
    return std::nullopt;
  }

  std::set<FunctionId> functions_;
  bool functions_dequantize_ = false;
  bool exist_ = false;
  std::unordered_map<std::string, int> depths_;  // For each such value, that of the graph that dequantized it.
};

/// The first name of the same value.
std::string before_identities(std::string name, Scope& scope) {
  for (const NodeProto* node = nullptr; (node = scope.producer(name)) != nullptr && is_op(*node, "Identity") &&
                                        scope.producer(input_of(*node, 0)) != nullptr;) {
    name = input_of(*node, 0);
  }
  return name;
}

/// An output of the node, from operators that the optimizer leaves exact. Plain arithmetic is best, since constant
/// weights are then worked out once, at load. Otherwise a Sum of one term stands between.
Value exact_value(const NodeProto& node, const std::string& output, NodeFactory& f) {
  const Values exact = is_op(node, "DequantizeLinear") ? dequantize_as_arithmetic({{node, f.scope()}, f}) : Values();
  return exact.empty() ? f.op("Sum", {f.value(output)}) : exact[0];
}

}  // namespace

decltype(OwnPatterns::dequantize_readers) find_dequantize_readers(Editor& editor, NameSet former_inputs) {
  decltype(OwnPatterns::dequantize_readers) readers;
  DequantizedValues values(editor.model().proto);
  if (!values.exist()) return readers;
  visit_nodes(editor, [&](const Site& site) {
    for (const Reading& reading : values.readings_at(site)) readers.insert(reading.key());
    const auto was_an_input = [&](const std::string& name) { return former_inputs.contains(name); };
    if (only_moves_elements(site.node) && was_an_input(input_of(site.node, 0))) {
      former_inputs.insert(site.node.output().begin(), site.node.output().end());
    }
    const bool is_new =
        site.node.op_type() == "DequantizeLinear" && std::ranges::any_of(site.node.input(), was_an_input);
    if (!is_new) values.follow(site.node, site.graph.depth());
  });
  return readers;
}

bool keep_dequantized_values_exact(Editor& editor, const OwnPatterns& own, const NameSet& exempt) {
  DequantizedValues values(editor.model().proto);
  if (!values.exist()) return false;
  Renames exact_names;
  const auto exact_name = [&](const std::string& name, Graph& graph) {
    const std::string value = before_identities(name, graph);
    Graph& home = graph.home_of(value);
    std::string& exact = exact_names[value];
    if (!exact.empty() && home.defines(exact)) return exact;
    exact = editor.names().fresh(value + "/exact");
    NodeFactory factory(home, label_of(*home.producer(value)));
    factory.bind(exact_value(*home.producer(value), value, factory), exact);
    home.add(factory.take_patch());
    return exact;
  };
  rewrite_nodes(editor, [&](const Site& site) {
    std::optional<Patch> patch;
    for (const Reading& reading : values.readings_at(site)) {
      if (own.dequantize_readers.contains(reading.key()) || exempt.contains(site.node.input(reading.operand))) continue;
      if (!patch) patch = patch_of(site.node);
      patch->nodes[0].set_input(reading.operand, exact_name(site.node.input(reading.operand), site.graph));
    }
    values.follow(patch ? patch->nodes[0] : site.node, site.graph.depth());
    return patch;
  });
  return !exact_names.empty();
}

}  // namespace scanify::workarounds
