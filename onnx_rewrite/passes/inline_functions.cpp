#include "onnx_rewrite/passes/inline_functions.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/functions.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/order.hpp"

namespace onnx_rewrite {
namespace {

class Inliner {
 public:
  Inliner(Editor& editor, const std::function<bool(const NodeProto&)>& wanted) : editor_(editor), scope_(editor) {
    std::multimap<FunctionId, const FunctionProto*> callers;
    std::vector<const FunctionProto*> found;
    for (const FunctionProto& function : editor.model().proto.functions()) {
      for_each_node(function.node(), [&](const NodeProto& node) {
        callers.emplace(id_of(node), &function);
        if (wanted(node)) found.push_back(&function);
      });
    }
    while (!found.empty()) {
      const FunctionProto* function = found.back();
      found.pop_back();
      if (!chosen_.emplace(id_of(*function), function).second) continue;
      for (auto [caller, end] = callers.equal_range(id_of(*function)); caller != end; ++caller) {
        found.push_back(caller->second);
      }
    }
  }

  Inlined run() {
    if (chosen_.empty()) return {};
    expand_calls(*editor_.graph().mutable_node(), 0);
    sort_nodes(editor_.graph());
    for (const auto& [id, function] : chosen_) {
      if (!called_.contains(id)) result_.uncalled.push_back(function->name());
    }
    remove_where(*editor_.model().proto.mutable_functions(),
                 [&](const FunctionProto& function) { return chosen_.contains(id_of(function)); });
    return result_;
  }

 private:
  void expand_calls(Nodes& nodes, int depth) {
    if (depth > kMaxNesting) {
      fail("the model's functions call themselves, or are nested more than {} deep", kMaxNesting);
    }
    Nodes expanded;
    for (NodeProto& node : nodes) {
      const auto callee = chosen_.find(id_of(node));
      if (callee == chosen_.end()) {
        for (GraphProto* graph : subgraphs(node)) expand_calls(*graph->mutable_node(), depth + 1);
        expanded.Add(std::move(node));
        continue;
      }
      Nodes body = instantiate(*callee->second, node);
      expand_calls(body, depth + 1);
      for (NodeProto& inner : body) expanded.Add(std::move(inner));
    }
    nodes.Swap(&expanded);
  }

  Nodes instantiate(FunctionProto function, const NodeProto& call) {
    sort_nodes(*function.mutable_node());  // As its copy will be.
    added_ += count_nodes(function.node());
    if (added_ > kMaxAddedNodes) fail("inlining the model's functions would add more than {} nodes", kMaxAddedNodes);
    if (call.input_size() > function.input_size() || call.output_size() > function.output_size()) {
      fail("node {} has more operands than function {} takes", quote(label_of(call)), quote(function.name()));
    }
    if (called_.insert(id_of(function)).second) import_opsets_of(function);

    NodeFactory factory(scope_, label_of(call));
    Renames renames;
    for (int at = 0; at < function.input_size(); ++at) renames[function.input(at)] = input_of(call, at);
    renames.erase("");
    for (NodeProto& node : fresh_copy(function.node(), renames, factory)) factory.add(std::move(node));
    for (int at = 0; at < call.output_size(); ++at) {
      factory.bind(factory.value(renamed(function.output(at), renames)), call.output(at));
    }
    Nodes body = factory.take_patch().nodes;
    record_origins(function, body);
    pass_attributes(call, function, body);
    return body;
  }

  void record_origins(const FunctionProto& function, const Nodes& copies) {
    std::vector<std::string> labels;
    for_each_node(copies, [&](const NodeProto& node) { labels.push_back(label_of(node)); });
    auto label = labels.begin();
    for_each_node(function.node(),
                  [&](const NodeProto& node) { result_.origins[*label++] = {function.name(), label_of(node)}; });
  }

  void import_opsets_of(const FunctionProto& function) {
    auto& imports = *editor_.model().proto.mutable_opset_import();
    for (const auto& import : function.opset_import()) {
      const bool is_standard = is_standard_domain(import.domain());
      const auto same_domain = [&](const auto& other) { return other.domain() == import.domain(); };
      if (is_standard ? editor_.opset() == 0 : std::ranges::none_of(imports, same_domain)) *imports.Add() = import;
    }
    const int own = opset_of(function.opset_import());
    for_each_node(function.node(), [&](const NodeProto& node) {
      if (own == 0 || !changes_form(node, own, editor_.opset())) return;
      fail("function {} uses {} of opset {}, but the model has opset {}; export both with one opset",
           quote(function.name()), printable(node.op_type()), own, editor_.opset());
    });
  }

  Editor& editor_;
  Scope scope_;  // Only for factories to name things in: the graph changes under it.
  std::map<FunctionId, const FunctionProto*> chosen_;
  std::set<FunctionId> called_;
  int64_t added_ = 0;
  Inlined result_;
};

}  // namespace

Inlined inline_functions(Editor& editor, const std::function<bool(const NodeProto&)>& wanted) {
  return editor.model().proto.functions().empty() ? Inlined() : Inliner(editor, wanted).run();
}

}  // namespace onnx_rewrite
