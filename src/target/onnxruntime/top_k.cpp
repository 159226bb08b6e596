#include "src/target/onnxruntime/top_k.hpp"

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify::for_onnxruntime {

void fold_top_k_counts(Editor& editor) {
  if (!has_op(editor.graph().node(), "TopK")) return;
  Graph(editor, kTrustOnlyFixedSizes).rewrite_nested([&](const Site& site) -> std::optional<Patch> {
    const std::string& k = input_of(site.node, 1);
    const NodeProto* source = is_op(site.node, "TopK") ? site.graph.producer(k) : nullptr;
    if (source == nullptr || is_op(*source, "Constant")) return std::nullopt;
    const std::optional<Ints> count = site.graph.fact(k).fixed_content();
    if (!count) return std::nullopt;
    Patch patch;
    (*patch.nodes.Add() = site.node).set_input(1, editor.constants().add(int_list(*count), "k"));
    return patch;
  });
}

}  // namespace scanify::for_onnxruntime
