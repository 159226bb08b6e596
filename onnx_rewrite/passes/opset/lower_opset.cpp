#include "onnx_rewrite/passes/opset/lower_opset.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/decompositions/decompose.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/opset/older_form.hpp"
#include "onnx_rewrite/passes/opset/version_converter.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {
namespace {

constexpr size_t kMaxListedNodes = 20;

/// Most changes of an operator only add element types.
bool is_the_same_node(const NodeProto& a, const NodeProto& b) {
  const auto bytes = [](const AttributeProto& attribute) { return attribute.SerializeAsString(); };
  return a.op_type() == b.op_type() && std::ranges::equal(a.input(), b.input()) &&
         std::ranges::equal(a.output(), b.output()) &&
         std::ranges::equal(a.attribute(), b.attribute(), {}, bytes, bytes);
}

/// What takes the place of each node, in the order of `rewrite_nodes`.
OrDeclined<std::vector<std::optional<Patch>>> older_forms(Editor& editor, int to) {
  std::vector<std::optional<Patch>> patches;
  std::vector<std::string> refusals;
  visit_nodes(
      editor,
      [&](const Site& site) {
        std::optional<Patch>& patch = patches.emplace_back();
        if (!changes_form(site.node, editor.opset(), to)) return;
        OrDeclined<NodeProto> older = older_form(site.node, site.graph, to);
        if (!older) {
          refusals.push_back(fmt::format("\n  {} {}: {}", printable(site.node.op_type()), quote(label_of(site.node)),
                                         older.declined().reason));
        } else if (subgraphs(site.node).empty() && !is_the_same_node(*older, site.node)) {
          patch = patch_of(std::move(*older));
        }
      },
      kTrustOnlyFixedSizes);
  if (refusals.empty()) return patches;
  const size_t count = refusals.size();
  if (count > kMaxListedNodes) {
    refusals.insert(refusals.erase(refusals.begin() + kMaxListedNodes, refusals.end()), "\n  ...");
  }
  return decline("cannot lower {} from opset {} to {}:{}", counted(count, "node"), editor.opset(), to,
                 fmt::join(refusals, ""));
}

/// The first IR version that has the element type.
int64_t ir_version_with(int64_t type) {
  constexpr std::array<std::pair<int64_t, int64_t>, 6> kByFirstType = {
      {{25, 13}, {24, 12}, {23, 11}, {21, 10}, {17, 9}, {16, 4}}};
  const auto* found = std::ranges::find_if(kByFirstType, [&](const auto& entry) { return entry.first <= type; });
  return found != kByFirstType.end() ? found->second : 3;
}

int64_t ir_version_with(const onnx::TypeProto& type) {
  if (type.has_optional_type()) return std::max<int64_t>(8, ir_version_with(type.optional_type().elem_type()));
  if (type.has_sequence_type()) return ir_version_with(type.sequence_type().elem_type());
  return type.has_sparse_tensor_type() ? 8 : ir_version_with(type.tensor_type().elem_type());
}

/// An operator of another domain may use types that are newer than the model's opset.
int64_t least_ir_version(ModelProto& model) {
  int64_t least = has_overridable_initializer(model) ? 4 : 3;
  const auto needs = [&](int64_t version) { least = std::max(least, version); };
  for_each_tensor(model, [&](const TensorProto& tensor) { needs(ir_version_with(tensor.data_type())); });
  for_each_graph(*model.mutable_graph(), [&](const GraphProto& graph) {
    if (&graph != &model.graph() && !graph.initializer().empty()) needs(4);
    if (!graph.quantization_annotation().empty()) needs(5);
    if (!graph.sparse_initializer().empty()) needs(6);
    for (const auto* infos : {&graph.input(), &graph.output(), &graph.value_info()}) {
      for (const ValueInfoProto& info : *infos) needs(ir_version_with(info.type()));
    }
  });
  return least;
}

}  // namespace

bool exists_at(int opset, const NodeProto& node, Scope& scope) {
  const int own = scope.editor().opset();
  return opset >= own || !changes_form(node, own, opset) || older_form(node, scope, opset);
}

void lower_opset(Editor& editor, int opset) {
  if (opset >= editor.opset()) return;
  if (editor.opset() > newest_opset()) {
    fail(
        "cannot lower opset {}, which is newer than this program's ONNX library; export the model at opset {} or "
        "before",
        editor.opset(), newest_opset());
  }
  // Facts are inferred at the model's opset, so no node changes until all are worked out.
  auto patches = older_forms(editor, opset);
  if (!patches) {
    decompose(editor, [&](const NodeProto& node, Graph& graph) { return exists_at(opset, node, graph); });
    patches = older_forms(editor, opset);
  }
  if (!patches) {
    throw RemediableError(has_dynamic_dims(editor.graph()) ? Remedy::later_opset_or_fixed_shapes : Remedy::later_opset,
                          patches.declined().reason);
  }
  if (std::ranges::any_of(*patches, [](const std::optional<Patch>& patch) { return patch.has_value(); })) {
    auto next = patches->begin();
    rewrite_nodes(editor, [&](const Site& /*site*/) { return std::move(*next++); });
    editor.prune();
  }
  set_opset(*editor.model().proto.mutable_opset_import(), opset);
}

void match_ir_version(ModelProto& model) {
  NameSet domains;
  for_each_node(model.graph().node(), [&](const NodeProto& node) { domains.insert(node.domain()); });
  remove_where(*model.mutable_opset_import(), [&](const onnx::OperatorSetIdProto& import) {
    return !is_standard_domain(import.domain()) && !domains.contains(import.domain());
  });

  model.set_ir_version(
      std::min(model.ir_version(), std::max(least_ir_version(model), ir_version_for(opset_of(model)))));
  if (model.ir_version() >= 4) return;
  for (const TensorProto& tensor : model.graph().initializer()) {
    *model.mutable_graph()->add_input() = declare(tensor.name(), {type_of(tensor), sizes_of(shape_of(tensor))});
  }
}

}  // namespace onnx_rewrite
