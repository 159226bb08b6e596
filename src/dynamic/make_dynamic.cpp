#include "src/dynamic/make_dynamic.hpp"

#include <algorithm>
#include <numeric>

#include "onnx_rewrite/analysis/reshape.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/dynamic/rules.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify::dynamic {
namespace {

/// The longer length adds at most this many steps.
constexpr int64_t kMostGrowth = int64_t{1} << 26;

/// Exporters give a batch with no padding the length itself as `sequence_lens`.
void repair_layer(TracedNode& op) {
  const std::optional<DynamicAxis> time = op.dynamic_axis(0, time_axis_of(op.node));
  const std::string& lengths = input_of(op.node, kLengthsInput);
  if (time && all_lengths_are(time->size, lengths, op.trace.longer)) op.replace_operand(kLengthsInput, {});
  extend_operands(op);
}

/// They reverse such a batch with the length itself too.
void repair_reversal(TracedNode& op) {
  const std::optional<DynamicAxis> time = op.dynamic_axis(0, int_attribute(op.node, "time_axis", 0));
  if (time && all_lengths_are(time->size, input_of(op.node, 1), op.trace.longer)) {
    const Value rows = op.measure(0, 1 - time->axis);
    op.replace_operand(1, op.f.op("Expand", {op.measure(0, time->axis), rows}));
  } else if (time && op.constant(1)) {
    fail_as_ambiguous("the fixed lengths of its rows may follow from that length");
  } else {
    extend_operands(op);
  }
}

/// ONNX infers no shape for the signal of two axes that PyTorch writes, and has the default of `onesided` wrong.
void follow_fourier_transform(TracedNode& op) {
  const Size hop = op.input(1).only_element();
  const Size frame = frame_length_of(op.node, op.scope);
  const std::optional<DynamicAxis> signal = op.dynamic_axis(0, 1);
  if (!signal || !(hop.if_known() > 0) || !is_known(frame)) return;
  signal->require_even_growth(hop.number());
  const Size bins = int_attribute(op.node, "onesided", 1) != 0 ? (frame.number() / 2) + 1 : frame;
  for (Scope* scope : {&op.trace.traced, &op.trace.longer}) {
    const Fact data = scope->fact(op.node.input(0));
    const Size frames = (data.dim(1) - frame).divided_rounding_to_zero(hop) + 1;
    scope->remember(output_of(op.node, 0), {data.type, Sizes{data.dim(0), frames, bins, 2}});
  }
}

void repair(TracedNode& op) {
  static const std::map<std::string_view, void (*)(TracedNode&)> rules = {
      {"Col2Im", repair_columns_to_image}, {"Expand", repair_expand},          {"Gather", repair_gather},
      {"Reshape", repair_reshape},         {"Resize", repair_resize},          {"Slice", repair_slice},
      {"ScatterND", repair_scatter},       {"STFT", follow_fourier_transform}, {"ReverseSequence", repair_reversal},
      {"Squeeze", repair_squeeze}};
  const auto rule = is_standard_domain(op.node.domain()) ? rules.find(op.node.op_type()) : rules.end();
  if (rule != rules.end()) {
    rule->second(op);
  } else if (is_layer(op.node)) {
    repair_layer(op);
  } else if (has_window(op.node)) {
    refuse_traced_kernel(op);
  } else {
    extend_operands(op);
  }
}

/// An attempt goes through a graph once, with one longer length. It changes nothing in the graph.
class Attempt {
 public:
  Attempt(Trace& trace, const GraphProto& graph, Checks checks) : trace_(trace), checks_(checks) {
    for (const NodeProto& node : graph.node()) {
      try {
        visit(node);
      } catch (const InputError& error) {
        outcome.refusal = {output_of(node, 0), node_text(node), error.what(), is_ambiguous_};
      }
      if (outcome.refusal) return;
    }
    for (const ValueInfoProto& output : graph.output()) refuse_if_repeated(output.name());
  }

  Outcome outcome;
  std::map<const NodeProto*, Patch> patches;

 private:
  /// What the values that a node reads have to do with the length.
  struct Reads {
    bool steps = false;
    int64_t summarized_steps = 0;
  };

  Reads reads_of(const NodeProto& node) {
    Reads reads;
    for_each_read(node, [&](const std::string& name) {
      reads.steps = reads.steps || trace_.with_steps.contains(name);
      const auto summary = trace_.summarized_steps.find(name);
      if (summary != trace_.summarized_steps.end()) {
        reads.summarized_steps = std::max(reads.summarized_steps, summary->second);
      }
    });
    return reads;
  }

  void visit(const NodeProto& node) {
    const Reads reads = reads_of(node);
    TracedNode op(node, trace_);
    if (reads.steps && checks_ != Checks::shapes) refuse_traced_factors(op);
    if (!reads.steps && reads.summarized_steps > 1) refuse_traced_counts(op, reads.summarized_steps);
    if (reads.steps || is_op(node, "Expand")) repair(op);
    if (reads.steps) repair_subgraphs(op);
    if (op.is_guessed) outcome.guessed_nodes.push_back(label_of(node));
    if (op.repaired) {
      op.f.add(*op.repaired);
      for (const NodeProto& added : (patches[&node] = op.f.take_patch()).nodes) trace_.longer.learn(added);
    }
    if (checks_ == Checks::all) check_whole_axis(op, reads);
    follow_repetitions(op, reads);
    if (is_any_op(node, {"Shape", "Size"})) return;
    if (checks_ != Checks::shapes && (reads.steps || reads.summarized_steps > 0)) follow_padding(op, checks_);
    if (reads.steps) follow_folded_batch(op);
    if (reads.steps) follow_strides(op);
    // A limit such as `x[:512]` that the length has not reached leaves a value that follows it.
    if (op.takes_first_steps && trace_.dynamic_axes(output_of(node, 0)).empty()) return;
    for (const std::string& output : node.output()) classify(output, op, reads);
  }

  void check_whole_axis(TracedNode& op, const Reads& reads) const {
    if (reads.steps) refuse_what_binds_the_length(op);
    if (!reads.steps && reads.summarized_steps == 0) return;
    for (const int64_t length : {trace_.length, reads.summarized_steps}) refuse_traced_number_of_steps(op, length);
  }

  void follow_strides(TracedNode& op) {
    const bool scales_up_again = outcome.stride > 1 && is_any_op(op.node, {"ConvTranspose", "Resize"});
    for (const DynamicAxis& result : trace_.dynamic_axes(output_of(op.node, 0))) {
      const int64_t stride = ratio_of(result.growth, trace_.growth).value_or(Ratio()).down;
      outcome.stride = std::lcm(outcome.stride, stride);
      // A network crops what is back at the rate of its input, and exporters drop a crop that cuts nothing off.
      op.holds_for_one_remainder |= scales_up_again && stride == 1;
    }
    if (op.holds_for_one_remainder && outcome.bound_to_remainder.empty()) {
      outcome.bound_to_remainder = node_text(op.node);
    }
  }

  void repair_subgraphs(TracedNode& op) {
    for (size_t at = 0; const GraphProto* subgraph : subgraphs(op.node)) {
      Trace inside(op, *subgraph);
      const Attempt attempt(inside, *subgraph, checks_);
      if (const std::optional<Refusal>& refusal = attempt.outcome.refusal) {
        is_ambiguous_ = false;
        fail("in its {}, {}: {}", is_op(op.node, "If") ? "branch" : "body", refusal->node, refusal->reason);
      }
      op.is_guessed |= !attempt.outcome.guessed_nodes.empty();
      op.holds_for_one_remainder |= !attempt.outcome.bound_to_remainder.empty();
      outcome.stride = std::lcm(outcome.stride, attempt.outcome.stride);
      if (!attempt.patches.empty()) {
        *subgraphs(op.repaired ? *op.repaired : op.repaired.emplace(op.node))[at]->mutable_node() =
            attempt.repaired_nodes(*subgraph);
      }
      ++at;
    }
  }

  Nodes repaired_nodes(const GraphProto& graph) const {
    Nodes nodes;
    for (const NodeProto& node : graph.node()) {
      nodes.MergeFrom(patches.contains(&node) ? patches.at(&node).nodes : patch_of(node).nodes);
    }
    return nodes;
  }

  void refuse_if_repeated(const std::string& name) {
    const auto repeated = trace_.repeated_for_each_step.find(name);
    if (repeated != trace_.repeated_for_each_step.end()) outcome.refusal = repeated->second;
  }

  /// An Expand or a Tile by the traced length is passed on by the nodes that keep its repeats, until one extends them.
  void follow_repetitions(const TracedNode& op, const Reads& reads) {
    auto& repeated = trace_.repeated_for_each_step;
    const std::string& output = output_of(op.node, 0);
    const auto may_be_the_length = [&](const Size& size) {
      return size == trace_.length || (reads.summarized_steps > 1 && size == reads.summarized_steps);
    };
    for_each_read(op.current(), [&](const std::string& name) {
      if (!repeated.contains(name)) return;
      const bool keeps_repeats =
          (only_moves_elements(op.node) || traits_of(op.node).elements == Elements::pointwise) &&
          std::ranges::any_of(trace_.longer.fact(output).shape.value_or(Sizes()), may_be_the_length);
      if (keeps_repeats) {
        repeated.emplace(output, Refusal(repeated.at(name)));
      } else {
        refuse_if_repeated(name);
      }
    });
    const bool is_checked = reads.steps ? checks_ == Checks::all : reads.summarized_steps > 1;
    if (!is_checked || !is_any_op(op.node, {"Expand", "Tile"})) return;
    const Sizes repeats = op.fixed_list(1).value_or(Sizes());
    for (int64_t axis = -std::ssize(repeats); axis < 0; ++axis) {
      const Size& size = repeats.end()[axis];
      if (!may_be_the_length(size) || (is_op(op.node, "Expand") && op.input(0).dim(axis) == size)) continue;
      repeated[output] = {output, node_text(op.node),
                          ambiguity_text("it may repeat a value of the whole sequence for each step")};
    }
  }

  void classify(const std::string& output, const TracedNode& op, const Reads& reads) {
    const Fact traced = trace_.traced.fact(output);
    const Fact longer = trace_.longer.fact(output);
    if (traced.shape && !longer.shape) {
      is_ambiguous_ = false;
      fail_as_ambiguous("its shape does not follow from that length");
    }
    // If inference has lost a size, that size may be the dynamic one.
    const bool may_have_steps = reads.steps && (!traced.shape || traced.shape != longer.shape);
    if (may_have_steps || !trace_.dynamic_axes(output).empty()) {
      trace_.with_steps.insert(output);
    } else if (reads.steps) {
      trace_.summarized_steps[output] = most_steps_among_the_inputs(op);
    } else if (reads.summarized_steps > 0) {
      trace_.summarized_steps[output] = reads.summarized_steps;
    }
  }

  static int64_t most_steps_among_the_inputs(const TracedNode& op) {
    int64_t most = 0;
    for (int at = 0; at < op.node.input_size(); ++at) {
      for (const DynamicAxis& each : op.dynamic_axes(at)) most = std::max(most, each.size.if_known().value_or(0));
    }
    return most;
  }

  Trace& trace_;
  Checks checks_;
  bool is_ambiguous_ = true;
};

}  // namespace

Outcome make_dynamic(Editor& editor, const TracedDim& dim, Checks checks) {
  for (int64_t growth = dim.length; growth <= kMostGrowth;) {
    try {
      Trace trace(editor, dim, growth);
      Attempt attempt(trace, editor.graph(), checks);
      Graph(editor).rewrite([&](const Site& site) {
        auto patch = attempt.patches.extract(&site.node);
        return patch ? std::optional(std::move(patch.mapped())) : std::nullopt;
      });
      return attempt.outcome;
    } catch (const UnevenGrowth& uneven) {
      growth = element_count({growth, uneven.factor}).value_or(kMostGrowth + 1);
    }
  }
  fail("the model's length or its strides span more than {} steps", kMostGrowth);
}

}  // namespace scanify::dynamic
