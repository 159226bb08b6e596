// What the target cannot run once all is decomposed.

#include <algorithm>
#include <climits>

#include "onnx_rewrite/graph/node.hpp"
#include "src/emit/unroll.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

/// The text is empty if the target runs all nodes.
std::string unsupported_nodes(Editor& editor, const Target& target, const std::string& flags_for_sizes, bool has_guards,
                              std::map<std::string, int64_t>& unsupported) {
  std::map<std::string, int64_t> by_cause;
  const auto note = [&](const Site& site) {
    const Obstacle obstacle = target.obstacle(site.node, site.graph);
    if (!obstacle) return;
    ++unsupported[site.node.op_type()];
    ++by_cause[printable(site.node.op_type() + (obstacle->reason.empty() ? "" : " with " + obstacle->reason))];
  };
  visit_nodes(editor, note, kTrustOnlyFixedSizes);
  if (by_cause.empty()) return "";

  std::vector<std::string> causes;
  for (const auto& [cause, count] : by_cause) causes.push_back(fmt::format("{} ({})", cause, count));
  std::string advice = flags_for_sizes.empty() ? "" : "; fixed sizes may help: " + flags_for_sizes;
  if (unsupported.contains("If")) {
    advice += "; --set INPUT=VALUE removes an If that an input decides";
  }
  if (has_guards && !target.faults) {
    advice += "; some nodes guard against the faults of ONNX Runtime, and a target with \"faults\": [] gets none";
  }
  return fmt::format("the result has what {} does not run: {}{}", quote(target.name), fmt::join(causes, ", "), advice);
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

}  // namespace

void require_supported(Editor& editor, const Destination& destination, bool has_guards,
                       std::map<std::string, int64_t>& unsupported, Warnings& warnings) {
  const Target& target = destination.plan.runtime;
  const std::string flags = flags_to_fix_all(editor.graph(), " ");
  std::vector<std::string> problems{unsupported_nodes(editor, target, flags, has_guards, unsupported)};
  std::erase(problems, "");
  if (target.needs_fixed_shapes && !flags.empty()) {
    problems.push_back(fmt::format("{} needs inputs of fixed shapes; give {}", quote(target.name), flags));
  }
  if (const auto unread = target.needs_all_inputs_read ? unread_inputs(editor.graph()) : std::vector<std::string>();
      !unread.empty()) {
    problems.push_back(fmt::format("{} fails on an input that no node reads; --set INPUT=0 takes out {}",
                                   quote(target.name), quote_some(unread)));
  }
  const int allowed =
      std::clamp(destination.opset, target.oldest_opset.value_or(0), target.newest_opset.value_or(INT_MAX));
  if (destination.plan.requested.opset && allowed != destination.opset) {
    problems.push_back(
        fmt::format("--opset {} is not for {}, whose nearest is {}", destination.opset, quote(target.name), allowed));
  }
  if (!problems.empty() && !target.has_fallback && !destination.plan.allows_unsupported) {
    fail("{}\n  --allow-unsupported writes the model all the same", fmt::join(problems, "\n  "));
  }
  for (const std::string& problem : problems) warnings.add(problem);
}

}  // namespace scanify
