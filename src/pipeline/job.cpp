#include "src/pipeline/job.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/opset/lower_opset.hpp"
#include "src/emit/native/guards.hpp"
#include "src/import/layer/layer.hpp"
#include "src/target/slips.hpp"
#include "src/target/target_file.hpp"

namespace scanify {
namespace {

/// The least change that the target takes.
Form form_for(const Target& target, const Options& options) {
  if (target.has("Scan") && options.opset.value_or(target.newest_opset.value_or(kScanOpset)) >= kScanOpset) {
    return Form::scan;
  }
  return target.has("Loop") && target.has("Gather") ? Form::loop : Form::unroll;
}

}  // namespace

Job::Job(Model& model, Dims dims, const Options& options, ReportBuilder& report)
    : editor(model), dims(std::move(dims)), options(options), report(report), kept("--keep", options.keep, inlined) {
  if (!options.target) return;
  target = load_target(*options.target);
  if (!is_form_given()) form = form_for(*target, options);
  // A built-in target may list operators that are newer than the ONNX library.
  const bool is_built_in = built_in_targets().contains(*options.target);
  if (const auto unknown = is_built_in ? std::vector<std::string>() : unknown_operators(*target); !unknown.empty()) {
    report.warn(fmt::format("{} lists what is no operator of ONNX: {}", quote(target->name), quote_some(unknown)));
  }
  const bool can_dequantize =
      target->has("DequantizeLinear") && target->newest_opset.value_or(kDequantizeOpset) >= kDequantizeOpset;
  if (quantizes() && !has_integer_products() && !can_dequantize) {
    fail(
        "{} cannot run 8-bit weights, which takes DynamicQuantizeLinear and MatMulInteger, or DequantizeLinear; leave "
        "out --quantize",
        quote(target->name));
  }
}

bool Job::prefers_native() const {
  const auto is_in_target = [&](const std::string& op_type) {
    return target->has(op_type) || target->has("com.microsoft:" + op_type);
  };
  return !quantizes() &&
         (asks_for_native() || (!is_form_given() && std::ranges::any_of(kLayerOperators, is_in_target)));
}

bool Job::can_guard_against_nan() const {
  return final_opset >= native::kNanGuardOpset && may_use_all(native::kNanGuardOperators);
}

bool Job::has_integer_products() const {
  return !target || (target->has("DynamicQuantizeLinear") && target->has("MatMulInteger") && target->has("Cast") &&
                     target->newest_opset.value_or(kInt8Opset) >= kInt8Opset);
}

bool Job::may_be_in_result(const NodeProto& node, Graph& graph) const {
  return !(target && target->obstacle(node, graph)) && exists_at(final_opset, node, graph);
}

Obstacle Job::why_not_native(const NodeProto& layer, Graph& graph) const {
  const Target& runtime = target ? *target : onnxruntime_target();
  if (const Obstacle obstacle = runtime.obstacle(layer, graph)) {
    return decline("{} runs no {}{}", quote(runtime.name), layer.op_type(),
                   obstacle->reason.empty() ? "" : " with " + printable(obstacle->reason));
  }
  if (!exists_at(final_opset, layer, graph)) return decline("opset {} has no such {}", final_opset, layer.op_type());
  if (!asks_for_native() && runtime.is_slow(layer, graph)) {
    return decline("the {} of {} is slower", layer.op_type(), quote(runtime.name));
  }
  return std::nullopt;
}

std::vector<size_t> Job::entries_of(const NodeProto& node) {
  std::vector<size_t> places;
  auto [entry, end] = entries_by_new_node.equal_range(editor.names().original(label_of(node)));
  for (; entry != end; ++entry) places.push_back(entry->second);
  return places;
}

}  // namespace scanify
