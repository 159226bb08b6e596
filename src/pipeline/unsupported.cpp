// What the target cannot run once all is decomposed.

#include <algorithm>
#include <climits>

#include "onnx_rewrite/graph/node.hpp"
#include "src/advice/control_inputs.hpp"
#include "src/advice/flags.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

/// The nodes that the target does not run itself.
struct Leftovers {
  std::map<std::string, int64_t> by_operator;
  std::map<std::string, int64_t> refused;      // The key is the operator, with the use that is avoided.
  std::map<std::string, int64_t> handed_over;  // These run right, on the processor.
  NameSet behind_refused;                      // The values of the main graph that depend on a refused node.
};

Leftovers find_leftovers(Editor& editor, const Target& target) {
  Leftovers found;
  bool has_refused_node = false;  // The nodes of a subgraph are visited just before its owner.
  const auto visit = [&](const Site& site) {
    if (const Obstacle obstacle = target.obstacle(site.node, site.graph)) {
      const bool is_refused = !target.hands_over(site.node, site.graph);
      const std::string cause = site.node.op_type() + (obstacle->reason.empty() ? "" : " with " + obstacle->reason);
      ++found.by_operator[site.node.op_type()];
      ++(is_refused ? found.refused : found.handed_over)[printable(cause)];
      has_refused_node |= is_refused;
    }
    if (!site.location.empty() || found.refused.empty()) return;
    const auto is_behind = [&](const std::string& name) { return found.behind_refused.contains(name); };
    if (std::exchange(has_refused_node, false) || std::ranges::any_of(reads(site.node), is_behind)) {
      found.behind_refused.insert(site.node.output().begin(), site.node.output().end());
      found.behind_refused.erase("");
    }
  };
  visit_nodes(editor, visit, kTrustOnlyFixedSizes);
  return found;
}

std::string with_counts(const std::map<std::string, int64_t>& causes) {
  std::vector<std::string> texts;
  for (const auto& [cause, count] : causes) texts.push_back(fmt::format("{} ({})", cause, counted(count, "node")));
  return fmt::to_string(fmt::join(texts, ", "));
}

std::string advice_on(const Leftovers& leftovers, Editor& editor, const Plan& plan, bool has_guards) {
  const GraphProto& main = editor.graph();
  std::string advice;
  const auto offer = [&](std::string_view effect, const std::string& flags) {
    if (!flags.empty()) advice += fmt::format("; {}: {}", effect, flags);
  };
  offer("fixed sizes may help", flags_to_fix_all(editor));
  if (leftovers.by_operator.contains("If")) offer("a constant input removes an If", flags_to_pick_branches(editor));
  if (leftovers.by_operator.contains("Loop")) offer("a fixed count unrolls a Loop", flags_to_fix_loop_counts(editor));
  if (has_guards && !plan.runtime.faults) {
    advice += "; some nodes guard against the faults of ONNX Runtime, and a target with \"faults\": [] gets none";
  }
  std::vector<std::string> spared;
  for (const ValueInfoProto& output : main.output()) {
    if (!leftovers.behind_refused.contains(output.name())) spared.push_back(output.name());
  }
  const bool has_new_outputs = plan.streams() || plan.exposed;
  if (!spared.empty() && std::ssize(spared) < main.output_size() && !has_new_outputs) {
    advice +=
        fmt::format("; {} needs none of those nodes", flag_text("outputs", fmt::to_string(fmt::join(spared, ","))));
  }
  return advice;
}

std::vector<std::string> unread_inputs(const GraphProto& main) {
  NameSet unread;
  for (const ValueInfoProto& input : main.input()) unread.insert(input.name());
  for (const TensorProto& tensor : main.initializer()) unread.erase(tensor.name());
  for (const ValueInfoProto& output : main.output()) unread.erase(output.name());
  for (const NodeProto& node : main.node()) {
    if (unread.empty()) break;
    for_each_read(node, [&](const std::string& name) { unread.erase(name); });
  }
  std::vector<std::string> in_order;
  for (const ValueInfoProto& input : main.input()) {
    if (unread.contains(input.name())) in_order.push_back(input.name());
  }
  return in_order;
}

/// Lists what is wrong with the model as a whole.
std::vector<std::string> problems_beyond_nodes(Editor& editor, const Destination& destination) {
  const GraphProto& main = editor.graph();
  const Target& target = destination.plan.runtime;
  std::vector<std::string> problems;
  if (const std::string flags = flags_to_fix_all(editor); target.needs_fixed_shapes && !flags.empty()) {
    problems.push_back(fmt::format("{} needs inputs of fixed shapes; give {}", quote(target.name), flags));
  }
  if (const auto unread = target.needs_all_inputs_read ? unread_inputs(main) : std::vector<std::string>();
      !unread.empty()) {
    std::string flags;
    for (const std::string& input : unread) flags += " " + flag_text("set", input + "=0");
    problems.push_back(fmt::format("{} fails on an input that no node reads; take out {} with{}", quote(target.name),
                                   quote_some(unread), flags));
  }
  for (const auto* infos : {&main.input(), &main.output()}) {
    for (const ValueInfoProto& info : *infos) {
      const Type type = declared_fact(info).type;
      if (target.passes_in_and_out(type)) continue;
      problems.push_back(fmt::format("{} takes no input or output of {}, as {} is; export it with another type",
                                     quote(target.name), name_of(type), quote(info.name())));
    }
  }
  for (const ValueInfoProto& output : main.output()) {
    if (target.faults && target.may_have(Fault::reads_types_from_names) &&
        workarounds::sounds_like_integers(output.name())) {
      problems.push_back(fmt::format("{} takes {} for integers, by its name; export it under another one",
                                     quote(target.name), quote(output.name())));
    }
  }
  const int allowed =
      std::clamp(destination.opset, target.oldest_opset.value_or(0), target.newest_opset.value_or(INT_MAX));
  if (destination.plan.requested.opset && allowed != destination.opset) {
    problems.push_back(
        fmt::format("--opset {} is not for {}, whose nearest is {}", destination.opset, quote(target.name), allowed));
  }
  return problems;
}

}  // namespace

void require_supported(Editor& editor, const Destination& destination, bool has_guards,
                       std::map<std::string, int64_t>& unsupported, Warnings& warnings) {
  const Plan& plan = destination.plan;
  const Target& target = plan.runtime;
  const Leftovers leftovers = find_leftovers(editor, target);
  unsupported = leftovers.by_operator;
  const std::string advice = advice_on(leftovers, editor, plan, has_guards);

  std::vector<std::string> problems = problems_beyond_nodes(editor, destination);
  const bool is_refused =
      !leftovers.refused.empty() || (!problems.empty() && !target.falls_back_on(Target::kEveryOperator));
  if (!leftovers.refused.empty()) {
    problems.insert(problems.begin(), fmt::format("the result has what {} does not run: {}{}", quote(target.name),
                                                  with_counts(leftovers.refused), advice));
  }
  if (is_refused && !plan.allows_unsupported) {
    fail("{}\n  --allow-unsupported writes the model all the same", fmt::join(problems, "\n  "));
  }
  if (!leftovers.handed_over.empty()) {
    warnings.add(fmt::format("the result has what {} does not run, and leaves to the processor: {}{}",
                             quote(target.name), with_counts(leftovers.handed_over), advice));
  }
  for (const std::string& problem : problems) warnings.add(problem);
}

}  // namespace scanify
