#include "src/stream/inputs.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/order.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify::stream {
namespace {

Value cleared(const Value& chunk, int64_t axis, const Value& present, NodeFactory& f) {
  const Fact fact = f.fact(chunk);
  const Value mask = with_later_axes(present, fact.rank() - axis - 1, f);
  if (can_multiply(fact.type)) return chunk * mask_as(fact.type, mask, f);
  return for_onnxruntime::where(mask_as(Type::boolean, mask, f), chunk, f.number(fact.type, 0), f);
}

}  // namespace

/// The strides would silently lose their place after such a chunk. So each input is read with the remainder as an
/// offset, which fails past its end.
void check_length_at_run_time(Flow& flow) {
  const int64_t unit = flow.lengths.unit();
  NodeFactory f = flow.f.section(fmt::format("a_chunk_must_be_a_multiple_of_{}_steps", unit));
  const Value steps = flow.lengths.measured(flow.lengths.chunk_units() * unit);
  const Value places = f.count_to(steps) + f.op("Mod", {steps, f.ints({unit})});
  for (const auto& [name, axis] : flow.request.time.by_input) {
    std::string& chunk = flow.sequences.at(name).chunk;
    chunk = f.gather(f.value(chunk), places, axis).name;
    f.scope().remember(chunk, f.scope().fact(name));
  }
}

std::optional<std::string> clear_padding(Editor& editor, const Flow& flow, const NameSet& needed) {
  if (flow.present.empty()) return std::nullopt;
  // Integers in the padding may be indices that are out of range.
  const auto may_be_indices = [&](const ValueInfoProto& input) {
    return flow.cleared_inputs.contains(input.name()) && !is_floating(declared_fact(input).type);
  };
  const bool needs_present =
      needed.contains(flow.present) || std::ranges::any_of(editor.graph().input(), may_be_indices);
  if (needs_present) {
    ValueInfoProto& present = *editor.graph().add_input() = declare(flow.present, {Type::float32, Sizes(1)});
    mutable_shape(present).mutable_dim(0)->set_dim_param(flow.request.time.dim_name);
  }
  Scope scope(editor);
  NodeFactory f(scope, "stream");
  for (const auto& [name, result] : flow.cleared_inputs) {
    if (!needed.contains(result)) continue;
    const Value chunk = f.value(name);
    f.bind(needs_present ? cleared(chunk, flow.request.time.by_input.at(name), f.value(flow.present), f) : chunk,
           result);
  }
  for (NodeProto& node : f.take_patch().nodes) editor.graph().mutable_node()->Add(std::move(node));
  sort_nodes(*editor.graph().mutable_node());
  return needs_present ? std::optional(flow.present) : std::nullopt;
}

}  // namespace scanify::stream
