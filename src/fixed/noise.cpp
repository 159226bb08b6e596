#include "src/fixed/noise.hpp"

#include <map>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/fixed/pairs.hpp"
#include "src/verify/judge/difference.hpp"
#include "src/verify/judge/snr.hpp"

namespace scanify::fixed {
namespace {

constexpr size_t kMostNamed = 4;
// These bound the search for the noisiest values. Each of its trials runs about so many nodes, over all its calls.
constexpr int kMostTrials = 48;
constexpr int64_t kNodesInATrial = 40'000;
constexpr int64_t kFewestCallsInATrial = 6;

using NameOf = std::function<std::string(const std::string&)>;

/// A model in floats with one more input: a list of switches, each of which turns the rounding of some values on.
struct SwitchedModel {
  Model model;
  std::string input;
  std::vector<std::string> switches;  // These are their names, in the order of the graph.
};

/// A move whose operands are on its own grid loses nothing, and needs no switch.
bool loses_precision(const std::string& name, Graph& graph, const Format& format, const RangesByValue& ranges) {
  if (!ranges.contains(name) || graph.fact(name).type != Type::float32) return false;
  const NodeProto* node = graph.producer(name);
  const std::vector<std::string> moved = node != nullptr ? moved_operands(*node, graph) : std::vector<std::string>();
  return moved.empty() || std::ranges::any_of(moved, [&](const std::string& operand) {
           return ranges.contains(operand) && format.grid_for(ranges.at(operand)) != format.grid_for(ranges.at(name));
         });
}

SwitchedModel with_switches(const NoiseSetup& setup, const RangesByValue& ranges, const NameOf& name_of) {
  SwitchedModel result{setup.floats};
  Editor editor(result.model);
  Names& names = editor.names();
  result.input = names.fresh("switches");
  Nodes nodes;
  Graph graph(editor);
  Renames conditions;  // The key is the name of a switch.
  const auto round = [&](const std::string& name, const std::string& exact, const std::string& chosen) {
    std::string& condition = conditions[name_of(name)];
    if (condition.empty()) {
      const std::string index = editor.constants().add(int_tensor({std::ssize(result.switches)}, {}), "index");
      result.switches.push_back(name_of(name));
      condition = names.fresh("switch");
      *nodes.Add() = make_node("Gather", {result.input, index}, condition);
    }
    const Grid grid = setup.format.grid_for(ranges.at(name));
    std::string rounded = names.fresh("rounded");
    add_pair(exact, rounded, grid, setup.format, editor, nodes);
    if (const NodeProto* node = graph.producer(name);
        node != nullptr && is_op(*node, "Max") && keeps_a_divisor_from_zero(*node, graph)) {
      const std::string step = editor.constants().add(scalar(Type::float32, grid.scale), "step");
      rounded = (*nodes.Add() = make_node("Max", {rounded, step}, names.fresh("divisor"))).output(0);
    }
    *nodes.Add() = make_node("Where", {condition, rounded, exact}, chosen);
  };

  Renames inputs;
  const NameSet state_inputs = inputs_among(setup.calls.states);
  for (const ValueInfoProto& input : editor.graph().input()) {
    const std::string& name = input.name();
    // A state was rounded as it came out.
    if (state_inputs.contains(name) || !loses_precision(name, graph, setup.format, ranges)) continue;
    inputs[name] = names.fresh(name);
    round(name, name, inputs[name]);
  }
  for (const NodeProto& node : editor.graph().node()) {
    NodeProto& copy = *nodes.Add() = node;
    copy.clear_name();
    for (std::string& input : *copy.mutable_input()) input = renamed(input, inputs);
    for (int at = 0; at < node.output_size(); ++at) {
      if (!loses_precision(node.output(at), graph, setup.format, ranges)) continue;
      copy.set_output(at, names.fresh("exact"));
      round(node.output(at), copy.output(at), node.output(at));
    }
  }
  *editor.graph().mutable_node() = std::move(nodes);
  *editor.graph().add_input() = declare(result.input, {Type::boolean, Sizes{std::ssize(result.switches)}});
  editor.finish();
  return result;
}

/// Runs the model in floats beside the one with switches.
class NoiseMeter {
 public:
  NoiseMeter(const NoiseSetup& setup, SwitchedModel switched)
      : setup_(setup),
        switched_(std::move(switched)),
        exact_(setup.floats, setup.calls),
        rounded_(switched_.model, setup.calls) {}

  const SwitchedModel& switched() const { return switched_; }

  /// Turns on `count` switches from the `first` on.
  double snr_db(int64_t first, int64_t count, std::string_view stage, const SampleCalls& calls, int64_t most_calls) {
    Ints switches(switched_.switches.size());
    std::fill_n(switches.begin() + first, count, 1);
    const Tensor setting = cast(int_list(switches), Type::boolean);
    std::map<std::string, Tally> tallies;
    const auto compare = [&](SampleCall call) {
      const NamedLists wanted = exact_.run(call);
      call.feeds.emplace(switched_.input, setting);
      const NamedLists got = rounded_.run(call);
      for (const std::string& name : setup_.outputs) {
        tallies[name].add(difference(wanted.at(name), got.at(name), {}), {}, {});
      }
    };
    calls.for_each(stage, compare, most_calls);
    double least = INFINITY;
    for (const auto& [name, tally] : tallies) least = std::min(least, judged_snr_db(tally.report(name)));
    return least;
  }

 private:
  const NoiseSetup& setup_;
  SwitchedModel switched_;
  CalledModel exact_;
  CalledModel rounded_;
};

}  // namespace

double snr_with_ranges(const NoiseSetup& setup, const RangesByValue& ranges) {
  NoiseMeter meter(setup, with_switches(setup, ranges, [](const std::string& /*value*/) { return "all"; }));
  return meter.snr_db(0, std::ssize(meter.switched().switches), "trying a range for the cells", setup.calls,
                      std::numeric_limits<int64_t>::max());
}

std::vector<NoisyValue> noisiest_values(const NoiseSetup& setup, const RangesByValue& ranges, int64_t sample,
                                        double harmless_db, const NameOf& name_of) {
  NoiseMeter meter(setup, with_switches(setup, ranges, name_of));
  const std::vector<std::string>& names = meter.switched().switches;
  const int64_t nodes = meter.switched().model.proto.graph().node_size();
  const int64_t calls = std::max(kNodesInATrial / (nodes + 1), kFewestCallsInATrial);
  SampleCalls near = setup.calls;
  near.trial.sample = near.chunks != nullptr ? sample : std::max<int64_t>(sample + 1 - calls, 0);

  // The noisiest stretch of switches is halved, until it is a single one.
  std::multimap<double, std::pair<int64_t, int64_t>> stretches_by_snr;
  int trials = 0;
  const auto measure = [&](int64_t first, int64_t count) {
    ++trials;
    stretches_by_snr.emplace(meter.snr_db(first, count, "looking for the noisiest values", near, calls),
                             std::pair(first, count));
  };
  measure(0, std::ssize(names));
  std::vector<NoisyValue> noisiest;
  while (noisiest.size() < kMostNamed && !stretches_by_snr.empty() && stretches_by_snr.begin()->first < harmless_db) {
    const auto worst = stretches_by_snr.extract(stretches_by_snr.begin());
    const auto [first, count] = worst.mapped();
    if (count == 1) {
      noisiest.push_back({names[first], worst.key()});
    } else if (trials < kMostTrials) {
      measure(first, count / 2);
      measure(first + (count / 2), count - (count / 2));
    }
  }
  std::ranges::sort(noisiest, {}, &NoisyValue::snr_db);
  return noisiest;
}

}  // namespace scanify::fixed
