#include "src/import/loop/import_loop.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/advice/flags.hpp"
#include "src/import/loop/stacking.hpp"
#include "src/import/loop/step_count.hpp"
#include "src/import/loop/step_reads.hpp"
#include "src/scan/body.hpp"
#include "src/scan/tidy/tidy.hpp"

namespace scanify {
namespace {

/// ONNX Runtime allocates a Scan's results by ONNX's inference, and a Loop's by what the body returns.
Obstacle disagreement_on(const Fact& fact, const std::string& name) {
  if (!fact.runtimes_disagree_on_shape()) return std::nullopt;
  return decline("ONNX and ONNX Runtime may disagree on the shape of {}", quote(name));
}

/// Holds the Loop as a Scan from the start, so that tidying can clear the way for the proof. Until that is done, the
/// step's number and the condition are inputs with no tensor behind them.
class LoopImporter {
 public:
  LoopImporter(const Site& site, NodeFactory& factory, bool may_change_shapes = false)
      : f_(factory), scan_{.may_change_shapes = may_change_shapes} {
    read(site);
    bypass_no_ops(scan_, f_);
    drop_unchanged_states(scan_, f_);
    lists_ = lists_to_outputs(scan_, f_);
    remove_dead_code(scan_);
    hoist_invariants(scan_, f_);
    control_.outgoing_condition = scan_.outputs[0].step;
    scan_.outputs.erase(scan_.outputs.begin());
  }

  OrDeclined<Scan> over_its_tensors() {
    const OrDeclined<StepReads> step_reads = proved_step_reads();
    if (!step_reads) return step_reads.declined();
    step_reads_to_inputs(*step_reads, scan_, f_);
    bypass_no_ops(scan_, f_);
    remove_dead_code(scan_);
    if (scan_.inputs[0].whole.empty()) return decline("nothing depends on what it iterates over");
    return finished(f_.size(f_.value(scan_.inputs[0].whole), 0));
  }

  OrDeclined<Scan> by_its_count() {
    Body body(scan_, f_);
    const Counters counters = find_counters(scan_, iteration_.step, body);
    const std::optional<int64_t> count = fixed_step_count(control_, counters, body);
    if (!count) return decline("its number of steps is not fixed");
    scan_.steps = *count;
    if (const Obstacle obstacle = prove_shapes(body)) return *obstacle;
    remove_dead_code(scan_);
    if (!read_names(scan_).contains(control_.incoming_condition)) scan_.inputs = {iteration_};
    return finished(f_.ints({*count}));
  }

 private:
  /// The next condition becomes the first output, so that it is not taken for dead.
  void read(const Site& site) {
    const NodeProto& node = site.node;
    const GraphProto& body = graph_attribute(node, "body");
    const int states = body.input_size() - 2;
    if (states < 0 || std::max(node.input_size(), 2) != body.input_size() ||
        body.output_size() <= std::max(states, node.output_size())) {
      fail("its body does not fit its inputs and outputs");
    }
    Renames renames;
    const auto fresh_input = [&](int at) {
      return renames[body.input(at).name()] = f_.fresh_for_copy(body.input(at).name());
    };
    iteration_ = {.step = fresh_input(0), .fact = iteration_fact(body)};
    control_ = {input_of(node, 0), input_of(node, 1), fresh_input(1)};
    scan_.inputs = {iteration_, {.step = control_.incoming_condition}};
    const std::vector<Fact> at_every_step =
        scan_.may_change_shapes ? subgraph_inputs(node, site.graph) : std::vector<Fact>();
    for (int at = 0; at < states; ++at) {
      const std::string& initial = node.input(2 + at);
      if (initial.empty()) fail("one of its inputs is missing");
      Fact fact = scan_.may_change_shapes ? at_every_step[2 + at] : site.graph.fact(initial);
      fact.content.reset();
      scan_.states.push_back({.initial = initial,
                              .current = fresh_input(2 + at),
                              .last = site.graph.is_read(output_of(node, at)) ? node.output(at) : "",
                              .fact = fact,
                              .name = f_.editor().names().original(body.input(2 + at).name())});
    }
    scan_.body = fresh_copy(body, renames, f_);
    const auto returned = [&](int at) { return renamed(body.output(at).name(), renames); };
    scan_.outputs.push_back({.step = returned(0)});
    for (int at = 0; at < states; ++at) scan_.states[at].next = returned(1 + at);
    for (int at = states; at < node.output_size(); ++at) {
      if (site.graph.is_read(node.output(at))) {
        scan_.outputs.push_back({.whole = node.output(at), .step = returned(1 + at)});
      }
    }
  }

  OrDeclined<StepReads> proved_step_reads() {
    Body body(scan_, f_);
    const Counters counters = find_counters(scan_, iteration_.step, body);
    OrDeclined<StepReads> step_reads = find_step_reads(scan_, counters, body);
    if (!step_reads) return step_reads;
    for (const auto& [output, step_read] : *step_reads) {
      const Fact whole = body.fact(step_read.whole);
      if (const Obstacle obstacle = disagreement_on(whole, step_read.whole)) return *obstacle;
      if (scan_.steps == kUnknown) scan_.steps = whole.dim(step_read.axis);
      if (scan_.steps != whole.dim(step_read.axis)) {
        return decline("the tensors that it iterates over may differ in length");
      }
    }
    if (const Obstacle obstacle = prove_step_count(control_, scan_.steps, counters, body)) return *obstacle;
    if (const Obstacle obstacle = prove_shapes(body)) return *obstacle;
    if (body.rests_on_a_shared_name(scan_.steps)) bounds_to_check_ = symbolic_bounds(control_, body);
    return step_reads;
  }

  /// A Loop's state may change its shape, and a Scan's may not. Also fills in the outputs' facts.
  Obstacle prove_shapes(Scope& body) {
    for (const Scan::State& state : scan_.states) {
      if (scan_.may_change_shapes && state.fact.type != Type::unknown) continue;
      if (state.fact.type == Type::unknown || !state.fact.shape || body.fact(state.next).shape != state.fact.shape) {
        const bool is_dynamic = state.fact.shape && !state.fact.fixed_shape();
        const std::string flags = is_dynamic ? flags_to_fix_all(body.editor()) : "";
        return decline("the state that starts as {} may change its shape{}", quote(state.initial),
                       flags.empty() ? "" : "; fixed sizes may settle that: " + flags);
      }
      if (Obstacle obstacle = disagreement_on(state.fact, state.initial)) return obstacle;
    }
    for (Scan::ScannedTensor& output : scan_.outputs) {
      output.fact = body.fact(output.step);
      if (output.fact.type == Type::unknown || !output.fact.shape) {
        return decline("the shape of {} is unknown", quote(output.whole));
      }
      if (Obstacle obstacle = disagreement_on(output.fact, output.whole)) return obstacle;
    }
    return prove_lists_stack(lists_, scan_, body);
  }

  /// `length` is the number of steps, as a list of one.
  OrDeclined<Scan> finished(const Value& length) {
    for (Scan::ScannedTensor& input : scan_.inputs) {
      if (input.step == control_.incoming_condition) return decline("its body computes with its condition");
      if (input.step != iteration_.step) continue;
      const Value numbers = f_.count_to(length);
      input.whole = f_.name_of(input.fact.shape == Sizes() ? numbers : f_.unsqueeze(numbers, {1}));
    }
    if (const Obstacle obstacle = check_bounds_at_run_time()) return *obstacle;
    merge_slices(scan_, f_);
    hoist_projections(scan_, f_);
    give_body_its_constants(scan_, f_);
    for (NodeProto& list : lists_) f_.add(std::move(list));
    return std::move(scan_);
  }

  /// Makes it an error to feed a length that the Loop would not have run to its end. A Scan compares its own inputs.
  Obstacle check_bounds_at_run_time() {
    // A floating input gets the check. On a mask it would hide the pattern by which --to native finds the lengths.
    const auto features =
        std::ranges::find_if(scan_.inputs, [](const auto& each) { return is_floating(each.fact.type); });
    Scan::ScannedTensor& input = features != scan_.inputs.end() ? *features : scan_.inputs[0];
    for (const std::string& bound : bounds_to_check_) {
      if (f_.scope().fact(bound).type == Type::unknown) return decline("it works out its bound anew at each step");
      const Value whole = f_.value(input.whole);
      const Value steps = f_.cast(f_.reshape(f_.value(bound), {1}), Type::int64);
      const Value differs = f_.squeeze(f_.op("Not", {f_.op("Equal", {steps, f_.size(whole, 0)})}), 0);
      input.whole = f_.named("same_length", f_.fail_if(differs, whole, input.fact.rank() + 1)).name;
    }
    return std::nullopt;
  }

  NodeFactory& f_;
  Scan scan_;
  Nodes lists_;
  Scan::ScannedTensor iteration_;
  LoopControl control_;
  std::set<std::string> bounds_to_check_;
};

}  // namespace

OrDeclined<Scan> import_loop(const Site& site, NodeFactory& factory) {
  return LoopImporter(site, factory).over_its_tensors();
}

OrDeclined<Scan> import_counted_loop(const Site& site, bool may_change_shapes, NodeFactory& factory) {
  return LoopImporter(site, factory, may_change_shapes).by_its_count();
}

}  // namespace scanify
