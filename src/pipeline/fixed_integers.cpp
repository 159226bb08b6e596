#include "src/pipeline/fixed_integers.hpp"

#include <algorithm>
#include <ranges>

#include "onnx_rewrite/graph/tags.hpp"
#include "onnx_rewrite/passes/to_float/to_float.hpp"
#include "src/advice/control_inputs.hpp"
#include "src/advice/flags.hpp"
#include "src/fixed/cell_limit.hpp"
#include "src/fixed/floats/floats.hpp"
#include "src/fixed/pairs.hpp"
#include "src/fixed/useful_samples.hpp"
#include "src/pipeline/original_names.hpp"
#include "src/state/likely_pairs.hpp"
#include "src/verify/run/runnable.hpp"

namespace scanify {
namespace {

void require_a_form_in_integers(const NodeProto& node, Graph& graph, RecurrenceTable& table, Warnings& warnings) {
  const Recurrence* row = table.find(node);
  if (row != nullptr && row->is_kept) {
    warnings.add(row->label, "stays in floating point between the integers, because --keep names it");
    return;
  }
  if (is_op(node, "If")) {
    fail("{} has no form in fixed integers{}", node_text(node), advice_to_remove_an_if(graph.editor()));
  }
  if (row != nullptr) {
    fail("{} cannot be unrolled for fixed integers: {}\n  {} leaves it in floating point", node_text(node), row->reason,
         flag_text("keep", row->label));
  }
  const auto has_a_form = [&](const std::string& name) {
    const Type type = graph.fact(name).type;
    const bool is_another_float = is_floating(type) && type != Type::float32 && !is_op(node, "Cast");
    return !graph.is_read(name) || graph.constant(name) || (type != Type::unknown && !is_another_float);
  };
  if (!is_quantized_operator(node) && subgraphs(node).empty() && std::ranges::all_of(node.output(), has_a_form)) return;
  fail(
      "{} has no form in fixed integers, which takes standard operators on tensors of float32 or of integers; "
      "--outputs leaves out the nodes that only some outputs need",
      node_text(node));
}

/// The samples have only some sizes, so a float that is computed from a dynamic one has no known range.
void require_no_floats_from_sizes(Graph& graph, bool is_checked_later, Warnings& warnings) {
  const GraphProto& main = graph.editor().graph();
  const std::string flags = flags_to_fix_all(graph.editor());
  if (flags.empty()) return;
  NameSet sizes;
  for (const NodeProto& node : main.node()) {
    const bool reads_a_size =
        std::ranges::any_of(node.input(), [&](const std::string& name) { return sizes.contains(name); });
    const Type type = graph.fact(output_of(node, 0)).type;
    if (is_any_op(node, {"Shape", "Size"}) || (reads_a_size && type == Type::int64)) sizes.insert(output_of(node, 0));
    if (reads_a_size && is_op(node, "Cast") && is_floating(type)) {
      fail("{} makes a float of a dynamic size, which has no fixed range; give {}", node_text(node), flags);
    }
  }
  if (!is_checked_later) {
    warnings.add("the ranges hold for sizes like those of the samples, and an NPU needs fixed ones: " + flags);
  }
}

void require_values_for_all_inputs(const ModelPair& pair, const Carried& states, Editor& editor) {
  NameSet in_a_pair;
  for (const auto& [output, input] : states) in_a_pair.insert({output, input});
  std::vector<std::string> lacking = pair.feeder.made_up_names();
  if (!lacking.empty()) {
    for (const Input& input : pair.second.inputs) {
      if (pair.feeder.is_given(input.name)) in_a_pair.insert(input.name);
    }
    const LikelyPairs pairs = likely_state_pairs(editor, in_a_pair);
    std::string advice = pairs.empty() ? "" : "\n  Check these likely states, and add them: " + flags_for_states(pairs);
    for (const std::string& input : lacking) {
      if (std::ranges::count(pairs, input, &LikelyPairs::value_type::first) > 0) continue;
      advice += fmt::format("\n  Add {}, or {} if it never changes.", flag_text("samples", input + "=FILE"),
                            flag_text("set", input + "=?"));
    }
    fail("fixed integers need the range of every input, and {} got no samples{}", quote_some(lacking), advice);
  }
  for (const ValueInfoProto& input : editor.graph().input()) {
    const auto found = std::ranges::find(pair.second.inputs, input.name(), &Input::name);
    const bool has_only_a_default =
        found != pair.second.inputs.end() && found->has_default && !pair.feeder.is_given(input.name());
    if (has_only_a_default && !in_a_pair.contains(input.name()) && is_floating(found->fact.type)) {
      lacking.push_back(input.name());
    }
  }
  if (lacking.empty()) return;
  fail(
      "a caller may replace the stored values of {}, so they have no fixed range; add --freeze-initializers, or name a "
      "state with {}",
      quote_some(lacking), flag_text("state", lacking[0] + "=OUTPUT"));
}

int64_t steps_of_a_call(const FixedIntegersSetup& setup, const Carried& states) {
  if (setup.plan.calls) return setup.plan.calls->count.value_or(1);
  if (!states.empty() || setup.chunk_length) return setup.chunk_length.value_or(1);
  std::unordered_map<std::string, int64_t> copies;
  int64_t most = 1;
  for (const std::string& key : std::views::values(setup.keys_of_copies)) most = std::max(most, ++copies[key]);
  return most;
}

void record_what_was_done(const fixed::Format& format, const fixed::Ranges& ranges, const Model& original,
                          Findings& findings) {
  for (Recurrence& row : findings.recurrences.rows) row.is_quantized = row.outcome == Outcome::unrolled;
  findings.approximations.insert(
      fmt::format("the model computes in fixed integers, with int8 weights and {} activations", name_of(format.type)));
  if (ranges.largest_cell > ranges.cell_limit) {
    findings.approximations.insert(
        fmt::format("the cell states of LSTMs are clipped at {:g}; in the original they reach {:.3g}",
                    ranges.cell_limit, ranges.largest_cell));
  }
  if (ranges.growing.empty()) return;
  findings.warnings.add(fmt::format(
      "{} still grows at the end of the samples, as a running total does, and will saturate in a recording that is {}; "
      "reset the states before that, or give longer samples",
      OriginalNames(original)(ranges.growing[0]), format.bits() == 16 ? "some times as long" : "longer"));
}

}  // namespace

Renames prepare_for_fixed_integers(Editor& editor, const Destination& destination, Findings& findings) {
  Renames keys_of_copies;
  for (const NodeProto& node : editor.graph().node()) {
    const std::vector<Recurrence*> owners = findings.recurrences.owners(node);
    for (const std::string& output : node.output()) {
      if (owners.empty() || output.empty()) continue;
      keys_of_copies[output] = fmt::format("{} {}", owners[0]->id, editor.names().original(output));
    }
  }

  simplify_and_fuse(editor, {});
  // The target would take these apart later, and bring squares back. BatchNormalization's variance is one too.
  decompose(editor, [&](const NodeProto& node, Graph& graph) {
    if (is_op(node, "BatchNormalization")) return false;
    const bool has_squares = is_any_op(node, {"GroupNormalization", "InstanceNormalization", "LayerNormalization",
                                              "RMSNormalization", "ReduceL2", "ReduceSumSquare"});
    return !has_squares || destination.accepts(node, graph);
  });
  fixed::write_products_as_gemms(editor);
  fixed::write_infinities_as_masks(editor);
  fixed::choose_forms_of_quotients(editor);
  fixed::avoid_squares_under_roots(editor, destination.plan.runtime.has("ReduceMax"));
  fixed::guard_divisors_and_roots(editor);
  return keys_of_copies;
}

FixedIntegers write_in_fixed_integers(Editor& editor, const fixed::Format& format, const FixedIntegersSetup& setup,
                                      Findings& findings) {
  Graph graph(editor);
  for (const NodeProto& node : editor.graph().node()) {
    require_a_form_in_integers(node, graph, findings.recurrences, findings.warnings);
  }
  require_no_floats_from_sizes(graph, setup.plan.runtime.needs_fixed_shapes, findings.warnings);
  FixedIntegers result{editor.snapshot(), nullptr, format};
  for (NodeProto& node : *result.floats.proto.mutable_graph()->mutable_node()) remove_tags(node);
  result.pair = pair_to_calibrate_with(result.floats, setup.earlier, setup.plan, setup.details);
  make_runnable(result.floats);
  const SampleCalls calls = SampleCalls::of(*result.pair);
  require_values_for_all_inputs(*result.pair, calls.states, editor);
  fixed::require_useful_samples(calls, steps_of_a_call(setup, calls.states));

  const fixed::Observations observations = fixed::observe(result.floats, calls);
  fixed::NoiseSetup noise{result.floats, calls, format};
  for (const ValueInfoProto& output : editor.graph().output()) {
    if (!calls.states.contains(output.name())) noise.outputs.push_back(output.name());
  }
  const fixed::Ranges ranges =
      ranges_with_clipped_cells(graph, observations, {calls.states, setup.keys_of_copies}, noise);
  result.ranges = ranges.by_value;
  fixed::add_pairs(editor, format, result.ranges,
                   round_weights(graph, format, result.ranges, observations, calls.progress));
  record_what_was_done(format, ranges, setup.earlier.original, findings);
  return result;
}

}  // namespace scanify
