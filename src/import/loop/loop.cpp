#include "src/import/loop/loop.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "onnx_rewrite/factory/copy.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/import/loop/stacking.hpp"
#include "src/import/loop/step_count.hpp"
#include "src/scan/body.hpp"
#include "src/scan/simplify.hpp"

namespace scanify {
namespace {

/// A Gather that reads step t at step t.
struct Walk {
  std::string whole;
  int64_t axis = 0;
  bool keeps_axis = false;  // The index is a list of one.
};

/// ONNX Runtime allocates a Scan's results by ONNX's inference, and a Loop's by what the body returns.
void require_agreed_shape(const Fact& fact, const std::string& name) {
  if (fact.runtimes_disagree_on_shape()) {
    fail("ONNX and ONNX Runtime may disagree on the shape of {}", quote(name));
  }
}

/// Holds the Loop as a Scan from the start, so that the Scan's rewrites can clear the way for the proof. Until that is
/// done, the iteration number and the condition are inputs with no tensor behind them, and the first output is the
/// next condition.
class LoopConverter {
 public:
  explicit LoopConverter(const Site& site) : f_(site.scope, label_of(site.node)) { read(site.node); }

  Nodes run() {
    bypass_no_ops(scan_, f_);
    drop_unchanged_states(scan_, f_);
    lists_ = lists_to_outputs(scan_, f_);
    drop_dead(scan_);
    hoist_invariants(scan_, f_);

    scan_along(proved_walks());
    bypass_no_ops(scan_, f_);
    drop_dead(scan_);
    supply_iteration();

    merge_slices(scan_, f_);
    hoist_projections(scan_, f_);
    adopt_constants(scan_, f_);
    guard_length();
    emit_scan(std::move(scan_), f_);
    for (NodeProto& list : lists_) f_.add(std::move(list));
    return f_.take();
  }

 private:
  void read(const NodeProto& node) {
    const GraphProto& body = graph_attribute(node, "body");
    const int states = body.input_size() - 2;
    if (states < 0 || std::max(node.input_size(), 2) != body.input_size() ||
        body.output_size() <= std::max(states, node.output_size())) {
      fail("its body does not fit its inputs and outputs");
    }
    Scope& scope = f_.scope();
    Renames renames;
    const auto fresh_input = [&](int at, const std::string& name) {
      return renames[body.input(at).name()] = f_.fresh(name);
    };
    iteration_ = fresh_input(0, "iteration");
    control_ = {input_of(node, 0), input_of(node, 1), fresh_input(1, "condition")};
    // ONNX Runtime gives the iteration number the rank that the body declares.
    const Sizes one_number(declared_fact(body.input(0)).shape.value_or(Sizes()).empty() ? 0 : 1, 1);
    scan_.inputs = {{.step = iteration_, .fact = {Type::int64, one_number}}, {.step = control_.incoming_condition}};
    for (int at = 0; at < states; ++at) {
      if (node.input(2 + at).empty()) fail("one of its inputs is missing");
      scan_.states.push_back({.initial = node.input(2 + at),
                              .current = fresh_input(2 + at, "state"),
                              .last = if_read(output_of(node, at), scope),
                              .fact = scope.fact(node.input(2 + at))});
    }
    scan_.body = fresh_copy(body, renames, f_);
    const auto returned = [&](int at) { return renamed(body.output(at).name(), renames); };
    scan_.outputs.push_back({.step = returned(0)});
    for (int at = 0; at < states; ++at) scan_.states[at].next = returned(1 + at);
    for (int at = states; at < node.output_size(); ++at) {
      if (scope.readers(node.output(at)) > 0) {
        scan_.outputs.push_back({.whole = node.output(at), .step = returned(1 + at)});
      }
    }
  }

  /// By each Gather's output.
  std::map<std::string, Walk> proved_walks() {
    control_.outgoing_condition = scan_.outputs[0].step;
    scan_.outputs.erase(scan_.outputs.begin());
    BodyScope body(scan_, f_);
    const Counters counters = find_counters(scan_, iteration_, body);
    const std::map<std::string, Walk> walks = find_walks(counters, body);
    if (walks.empty()) fail("no Gather in it reads a tensor step by step from the start");
    for (const auto& [output, walk] : walks) require_agreed_shape(body.fact(walk.whole), walk.whole);
    const auto length_of = [&](const Walk& walk) { return body.fact(walk.whole).dim(walk.axis); };
    const Size length = length_of(walks.begin()->second);
    if (!std::ranges::all_of(walks, [&](const auto& walk) { return length_of(walk.second) == length; })) {
      fail("the tensors that it walks may differ in length");
    }
    prove_step_count(control_, length, counters, body);
    prove_shapes(body);
    prove_lists_stack(lists_, scan_, body);
    if (is_shared_name(length)) doubted_bounds_ = free_bounds(control_, body);
    return walks;
  }

  /// Whether several dimensions of the inputs have the symbol's name. Runtimes do not hold them to one size.
  bool is_shared_name(const Size& size) {
    return std::ranges::any_of(size.symbols(), [&](const Size& symbol) {
      int64_t uses = 0;
      for (const ValueInfoProto& input : f_.editor().graph().input()) {
        uses += std::ranges::count(f_.scope().fact(input.name()).shape.value_or(Sizes()), symbol);
      }
      return uses > 1;
    });
  }

  /// Makes it an error to feed a length that the Loop would not have run to its end. A Scan compares its own inputs.
  void guard_length() {
    Scan::Sequence& input = scan_.inputs[0];
    for (const std::string& bound : doubted_bounds_) {
      if (f_.scope().fact(bound).type == Type::unknown) fail("it works out its bound anew at each step");
      const Value whole = f_.value(input.whole);
      const Value steps = f_.cast(f_.reshape(f_.value(bound), {1}), Type::int64);
      const Value differs = f_.squeeze(f_.op("Not", {f_.op("Equal", {steps, f_.size(whole, 0)})}), 0);
      input.whole = f_.named("same_length", f_.guarded(whole, input.fact.rank() + 1, differs)).name;
    }
  }

  std::map<std::string, Walk> find_walks(const Counters& counters, Scope& body) {
    const NameSet varying = varying_names(scan_);
    std::map<std::string, Walk> walks;
    for (const NodeProto& node : scan_.body) {
      const auto index = is_op(node, "Gather") ? counters.find(input_of(node, 1)) : counters.end();
      if (index == counters.end() || index->second != 0 || varying.contains(node.input(0))) continue;
      const std::optional<Sizes> whole = body.fact(node.input(0)).shape;
      if (!whole) fail("the shape of {}, which it walks, is unknown", quote(node.input(0)));
      const std::optional<Sizes> picked = body.fact(node.input(1)).shape;
      if (picked != Sizes() && picked != Sizes{1}) continue;
      walks[output_of(node, 0)] = {node.input(0), checked_axis(int_attribute(node, "axis", 0), std::ssize(*whole)),
                                   picked != Sizes()};
    }
    return walks;
  }

  /// A Loop's state may change its shape, and a Scan's may not.
  void prove_shapes(Scope& body) {
    for (const Scan::State& state : scan_.states) {
      if (state.fact.type == Type::unknown || !state.fact.shape || body.fact(state.next).shape != state.fact.shape) {
        const bool is_free = state.fact.shape && !all_known(*state.fact.shape);
        fail("the state that starts as {} may change its shape{}", quote(state.initial),
             is_free ? "; --dim or --shape may settle that" : "");
      }
      require_agreed_shape(state.fact, state.initial);
    }
    for (Scan::Sequence& output : scan_.outputs) {
      output.fact = body.fact(output.step);
      if (output.fact.type == Type::unknown || !output.fact.shape) {
        fail("the shape of {} is unknown", quote(output.whole));
      }
      require_agreed_shape(output.fact, output.whole);
    }
  }

  void scan_along(const std::map<std::string, Walk>& walks) {
    std::map<std::pair<std::string, int64_t>, std::string> steps;
    for (const auto& [output, walk] : walks) {
      std::string& step = steps[{walk.whole, walk.axis}];
      if (!step.empty()) continue;
      step = f_.fresh("input");
      const Fact fact = f_.scope().fact(walk.whole);
      Ints order(fact.shape.value_or(Sizes()).size());
      std::iota(order.begin(), order.end(), 0);
      std::rotate(order.begin(), order.begin() + walk.axis, order.begin() + walk.axis + 1);
      const std::string whole = walk.axis == 0 ? walk.whole : f_.transpose(f_.value(walk.whole), order).name;
      scan_.inputs.insert(scan_.inputs.begin(), {.whole = whole, .step = step, .fact = fact.step(walk.axis)});
    }
    rewrite_body(scan_, f_, [&](const NodeProto& node, NodeFactory& body) -> std::optional<Values> {
      const auto found = walks.find(output_of(node, 0));
      if (found == walks.end()) return std::nullopt;
      const Walk& walk = found->second;
      const Value step = body.value(steps[{walk.whole, walk.axis}]);
      return Values{walk.keeps_axis ? body.unsqueeze(step, {walk.axis}) : step};
    });
  }

  /// For a body that does more with the iteration number than index by it.
  void supply_iteration() {
    if (scan_.inputs[0].whole.empty()) fail("nothing depends on what it walks");
    for (Scan::Sequence& input : scan_.inputs) {
      if (input.step == control_.incoming_condition) fail("its body computes with its condition");
      if (input.step != iteration_) continue;
      const Value numbers = f_.count_to(f_.size(f_.value(scan_.inputs[0].whole), 0));
      input.whole = f_.name_of(input.fact.shape == Sizes() ? numbers : f_.unsqueeze(numbers, {1}));
    }
  }

  NodeFactory f_;
  Scan scan_;
  Nodes lists_;
  std::string iteration_;
  LoopControl control_;
  std::set<std::string> doubted_bounds_;
};

}  // namespace

Nodes loop_as_scan(const Site& site) { return LoopConverter(site).run(); }

}  // namespace scanify
