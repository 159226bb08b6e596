#include "src/hoist/hoist.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/hoist/rules.hpp"
#include "src/hoist/unpack.hpp"
#include "src/import/recurrence.hpp"
#include "src/scan/forward.hpp"
#include "src/scan/tidy/tidy.hpp"

namespace scanify::hoist {
namespace {

constexpr int64_t kLargestSmallStep = 1 << 16;

Fact without_content(const Fact& fact) {
  return {.type = fact.type, .shape = fact.shape, .runtimes_disagree = fact.runtimes_disagree};
}

class Hoister {
 public:
  Hoister(Scan& scan, NodeFactory& outer) : scan_(scan), f_(outer), body_(scan, outer), steps_(scan, body_, outer) {}

  std::vector<Scan> run() {
    for (const BodyPart& part : parts_of_body(scan_, body_)) {
      if (!part.states.empty()) {
        add_part_with_states(part);
      } else if (part.nodes.size() == 1) {
        add_node(*part.nodes[0]);
      } else {
        waiting_.nodes.insert(waiting_.nodes.end(), part.nodes.begin(), part.nodes.end());
      }
    }
    close_waiting_loop();
    for (const Scan::ScannedTensor& output : scan_.outputs) f_.bind(steps_.stacked(output.step), output.whole);
    return std::move(loops_);
  }

 private:
  bool has_operands_of(const NodeProto& node) const {
    return std::ranges::all_of(reads(node), [&](const std::string& name) { return steps_.has(name); });
  }

  bool has_a_rule_for_rows(const NodeProto& node) {
    NodeFactory discarded(f_.scope(), "trial");
    RowsList operands;
    for (const std::string& name : node.input()) {
      const Fact fact = body_.fact(name);
      operands.push_back(steps_.is_shared(name)
                             ? Rows{discarded.value(name)}
                             : Rows{discarded.promise("rows", scan_.fact_of_all_steps({.fact = fact})),
                                    RowLayout::own_axis(0), fact.shape.value_or(Sizes())});
    }
    const Batch batch{discarded, discarded.promise("count", {Type::int64, Sizes{1}}), /*prefers_unit_axes=*/true};
    return static_cast<bool>(batch.apply({node, body_}, operands));
  }

  bool hoist_node(const NodeProto& node) {
    if (!is_repeatable(node)) return false;
    if (std::ranges::all_of(reads(node), [&](const std::string& name) { return steps_.is_shared(name); })) {
      steps_.add_shared(node);
      return true;
    }
    if (!subgraphs(node).empty()) return false;
    if (!has_operands_of(node)) {
      // A node that must stay joins those that it waits for, in their loop.
      if (!has_a_rule_for_rows(node)) return false;
      close_waiting_loop();
    }
    if (hoist_along_line(node, steps_)) return true;
    RowsList operands;
    for (const std::string& name : node.input()) operands.push_back(steps_.rows(name));
    const OrDeclined<RowsList> results = steps_.batch.apply({node, body_}, operands);
    for (int at = 0; results && at < std::min<int64_t>(node.output_size(), std::ssize(*results)); ++at) {
      if (!node.output(at).empty()) steps_.define(node.output(at), (*results)[at].value, (*results)[at].layout);
    }
    return static_cast<bool>(results);
  }

  void add_node(const NodeProto& node) {
    const auto is_there = [&](const std::string& name) { return steps_.has(name); };
    if (!std::ranges::all_of(node.output(), is_there) && !hoist_node(node)) waiting_.nodes.push_back(&node);
  }

  /// At each step a state is its next value of the step before.
  void define_as_delayed(const Scan::State& state) {
    const Value all = f_.concat({f_.unsqueeze(f_.folded(state.initial), {0}), steps_.stacked(state.next)}, 0);
    steps_.define(state.current, f_.slice(all, 0, 0, -1), RowLayout::own_axis(0));
  }

  void add_part_with_states(const BodyPart& part) {
    close_waiting_loop();
    if (part.may_change_shapes || !hoist_states(part)) write_loop(part);
  }

  bool hoist_states(const BodyPart& part) {
    if (hoist_delay_line(part, steps_)) return true;
    if (const Scan::State& state = *part.states[0]; part.nodes.empty() && steps_.has(state.next)) {
      define_as_delayed(state);
      f_.bind(f_.gather(steps_.stacked(state.next), f_.number(Type::int64, -1), 0), state.last);
      return true;
    }
    if (!hoist_recurrence(part, steps_)) return false;
    add_reshapes_around_recurrence(part);
    return true;
  }

  void add_reshapes_around_recurrence(const BodyPart& part) {
    const auto add_those_with_operands = [&] {
      for (const NodeProto* node : part.nodes) {
        if (is_recurrence(*node) || !has_operands_of(*node)) continue;
        add_node(*node);
        close_waiting_loop();
      }
    };
    add_those_with_operands();
    for (const Scan::State* state : part.states) {
      if (steps_.has(state->next)) define_as_delayed(*state);
    }
    add_those_with_operands();
  }

  void close_waiting_loop() {
    if (!waiting_.nodes.empty()) write_loop(std::exchange(waiting_, {}));
  }

  /// Gives the loop one step at a time of each value that it reads from other parts.
  void add_inputs(const BodyPart& part, Scan& loop, Renames& renames) {
    NameSet own;
    std::vector<std::string> read;
    for (const NodeProto* node : part.nodes) {
      own.insert(node->output().begin(), node->output().end());
      std::ranges::copy(reads(*node), std::back_inserter(read));
    }
    for (const Scan::State* state : part.states) {
      own.insert(state->current);
      read.push_back(state->next);
    }
    for (const std::string& name : read) {
      if (steps_.is_shared(name) || !own.insert(name).second) continue;
      renames[name] = f_.fresh_for_copy(name);
      loop.inputs.push_back({f_.name_of(steps_.stacked(name)), renames[name], without_content(body_.fact(name))});
    }
    if (!loop.inputs.empty()) return;
    loop.inputs.push_back({scan_.inputs[0].whole, f_.fresh("counts_the_steps"), scan_.inputs[0].fact});
  }

  void write_loop(const BodyPart& part) {
    Scan loop{.steps = scan_.steps, .may_change_shapes = part.may_change_shapes};
    Renames renames;
    add_inputs(part, loop, renames);
    for (const Scan::State* state : part.states) renames[state->current] = f_.fresh_for_copy(state->current);
    Nodes nodes;
    for (const NodeProto* node : part.nodes) *nodes.Add() = *node;
    loop.body = fresh_copy(nodes, renames, f_);
    for (const Scan::State* state : part.states) {
      Scan::State& copy = loop.states.emplace_back(*state);
      copy.current = renamed(state->current, renames);
      copy.next = renamed(state->next, renames);
    }
    for (const std::string& name : steps_.values_read_elsewhere(part)) {
      Scan::ScannedTensor output{.step = renamed(name, renames), .fact = without_content(body_.fact(name))};
      const auto declared = std::ranges::find(scan_.outputs, name, &Scan::ScannedTensor::step);
      if (declared != scan_.outputs.end() && !output.fact.shape) output.fact = declared->fact;
      const Value all = f_.promise("all_steps", scan_.fact_of_all_steps(output));
      output.whole = all.name;
      loop.outputs.push_back(output);
      steps_.define(name, all, RowLayout::own_axis(0));
    }
    loops_.push_back(std::move(loop));
  }

  const Scan& scan_;
  NodeFactory& f_;
  Body body_;
  AllSteps steps_;
  BodyPart waiting_;  // These nodes are on no cycle, and must stay in a loop all the same.
  std::vector<Scan> loops_;
};

/// The rules count on the operands that each operator requires. A layer has a reader that checks it.
bool has_only_valid_nodes(Scan& scan, NodeFactory& outer) {
  Body body(scan, outer);
  return std::ranges::none_of(scan.body, [&](const NodeProto& node) {
    return is_standard_domain(node.domain()) && !is_layer(node) && schema_fault(node, body, outer.opset());
  });
}

}  // namespace

std::vector<Scan> hoist_from_loop(Scan scan, NodeFactory& outer) {
  if (!has_only_valid_nodes(scan, outer)) return {std::move(scan)};
  run_forward_along_first_axis(scan, outer);
  bypass_no_ops(scan, outer);
  remove_dead_code(scan);
  unpack_states(scan, outer);
  drop_unchanged_states(scan, outer);
  return Hoister(scan, outer).run();
}

bool has_small_steps(Scan& scan, NodeFactory& outer) {
  Body body(scan, outer);
  Sizes given;
  for (const Scan::State& state : scan.states) {
    std::ranges::copy(state.fact.shape.value_or(Sizes()), std::back_inserter(given));
  }
  const auto is_small = [&](const std::string& name) {
    Sizes shape = body.fact(name).shape.value_or(Sizes{kUnknown});
    // A dynamic size of a state is a batch.
    const auto batch = std::ranges::find_if(
        shape, [&](const Size& size) { return is_symbolic(size) && std::ranges::count(given, size) > 0; });
    if (batch != shape.end()) shape.erase(batch);
    return name.empty() || product_of(shape).if_known().value_or(kLargestSmallStep + 1) <= kLargestSmallStep;
  };
  return std::ranges::all_of(scan.body,
                             [&](const NodeProto& node) { return std::ranges::all_of(node.output(), is_small); });
}

}  // namespace scanify::hoist
