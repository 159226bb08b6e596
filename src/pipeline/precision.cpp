// Decides what is computed in float32: all that --float finds, or what the target cannot compute otherwise.

#include <algorithm>

#include "onnx_rewrite/passes/signature.hpp"
#include "onnx_rewrite/passes/to_float/to_float.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

constexpr std::array kHalves{Type::float16, Type::bfloat16};

/// Weights that are only stored in 16 bits do not count, since a decomposition widens them exactly.
bool computes_in_a_type_that_is_lacking(Editor& editor, const Target& runtime) {
  if (std::ranges::none_of(kHalves, [&](Type type) { return runtime.lacks(type); })) return false;
  bool found = false;
  visit_nodes(editor, [&](const Site& site) {
    const auto is_lacking = [&](const std::string& name) {
      const Type type = site.graph.fact(name).type;
      return is_half(type) && runtime.lacks(type) && !site.graph.constant(name);
    };
    found = found || std::ranges::any_of(site.node.output(), is_lacking);
  });
  return found;
}

bool has_integers_that_are_lacking(Editor& editor, const Plan& plan) {
  if (!plan.has_target || !any_node(editor.graph().node(), is_quantized_operator)) return false;
  // An 8-bit LSTM that the target lacks can become a loop of these.
  const bool has_products = plan.runtime.has_all(std::array{"DynamicQuantizeLinear", "MatMulInteger"});
  bool found = false;
  visit_nodes(editor, [&](const Site& site) {
    const bool is_converted = has_products && is_8_bit_lstm(site.node);
    found =
        found || (is_quantized_operator(site.node) && !is_converted && plan.runtime.obstacle(site.node, site.graph));
  });
  return found;
}

void warn_of_integers_left(Editor& editor, Warnings& warnings) {
  for_each_node(editor.graph().node(), [&](const NodeProto& node) {
    if (!is_quantized_operator(node)) return;
    warnings.add(label_of(node),
                 fmt::format("stays a {}, since its integers are not just dequantized again, or have an "
                             "encoding that --float does not read",
                             printable(node.op_type())));
  });
}

}  // namespace

std::optional<Model> with_types_for_the_target(const Model& given, const Target& runtime, Findings& findings) {
  std::vector<std::string> names;
  for (const auto* infos : {&given.proto.graph().input(), &given.proto.graph().output()}) {
    for (const ValueInfoProto& info : *infos) {
      const Type type = declared_fact(info).type;
      const bool can_cast = !runtime.lacks(type) || runtime.falls_back_on("Cast");
      if (is_half(type) && !(can_cast && runtime.passes_in_and_out(type))) names.push_back(info.name());
    }
  }
  if (names.empty()) return std::nullopt;
  Model model = given;
  raise_to_ir_4(model.proto);
  Editor editor(model);
  widen_inputs_and_outputs(editor);
  findings.warnings.add(fmt::format("{} takes no 16-bit inputs or outputs, so these are float32 now: {}",
                                    quote(runtime.name), quote_some(names)));
  return model;
}

void compute_in_float32(Editor& editor, const Plan& plan, Findings& findings) {
  const std::string cause = plan.widens ? "" : fmt::format(", which {} lacks,", quote(plan.runtime.name));
  const bool has_widened =
      (plan.widens || computes_in_a_type_that_is_lacking(editor, plan.runtime)) && widen_halves(editor);
  if (has_widened) {
    findings.approximations.insert(
        fmt::format("16-bit floats{} are computed in float32, so the results move a little", cause));
  }
  if (!plan.widens && !has_integers_that_are_lacking(editor, plan)) return;

  const bool rounded = any_node(editor.graph().node(), is_quantized_operator);
  const bool has_dequantized = dequantize(editor);
  findings.is_dequantized = rounded && has_dequantized;
  if (findings.is_dequantized) {
    findings.approximations.insert(fmt::format(
        "quantized operators{} are computed in float32 with no rounding, so the results move a little", cause));
  }
  if (!plan.requested.float32) return;
  warn_of_integers_left(editor, findings.warnings);
  if (!has_widened && !has_dequantized && !rounded) {
    findings.warnings.add("--float found nothing in 16 bits or quantized");
  }
}

}  // namespace scanify
