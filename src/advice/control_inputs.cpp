#include "src/advice/control_inputs.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/advice/flags.hpp"

namespace scanify {
namespace {

/// A condition that takes more values than this to compute is no simple choice.
constexpr size_t kMostValuesInACondition = 32;

using ValuesByInput = std::map<std::string, std::vector<std::string>>;

void add_value(std::vector<std::string>& values, std::string value) {
  if (std::ranges::count(values, value) == 0) values.push_back(std::move(value));
}

/// Follows the value back to the inputs among `candidates`, and notes the numbers that they are compared with.
void find_deciding_inputs(const std::string& value, Scope& scope, const NameSet& candidates, ValuesByInput& found) {
  struct Step {
    std::string name;
    std::optional<double> compared_with;
  };
  std::vector<Step> steps{{value}};
  for (size_t at = 0; at < std::min(steps.size(), kMostValuesInACondition); ++at) {
    const Step step = steps[at];
    const NodeProto* node = scope.producer(step.name);
    if (node == nullptr && candidates.contains(step.name)) {
      std::vector<std::string>& values = found[step.name];
      if (step.compared_with) add_value(values, fmt::to_string(*step.compared_with));
    }
    if (node == nullptr || is_any_op(*node, {"Shape", "Size"})) continue;
    for (const std::string& operand : node->input()) {
      Step& next = steps.emplace_back(Step{operand});
      if (is_op(*node, "Equal")) next.compared_with = number_in(other_operand(*node, operand), scope);
      if (is_any_op(*node, {"Cast", "Identity", "Reshape", "Squeeze"})) next.compared_with = step.compared_with;
    }
  }
}

/// The inputs that the first operand of any node of this operator is computed from.
std::vector<BranchInputReport> inputs_that_control(std::string_view op_type, Editor& editor) {
  NameSet candidates;
  for (const ValueInfoProto& input : editor.graph().input()) {
    if (declared_fact(input).has_one_element()) candidates.insert(input.name());
  }
  if (candidates.empty()) return {};
  ValuesByInput found;
  visit_nodes(editor, [&](const Site& site) {
    if (is_op(site.node, op_type)) find_deciding_inputs(input_of(site.node, 0), site.graph, candidates, found);
  });
  std::vector<BranchInputReport> inputs;
  for (const ValueInfoProto& input : editor.graph().input()) {
    if (!found.contains(input.name())) continue;
    inputs.push_back({input.name(), found.at(input.name())});
    if (declared_fact(input).type == Type::boolean) inputs.back().values = {"true", "false"};
  }
  return inputs;
}

std::string flags_to_set(const std::vector<BranchInputReport>& inputs) {
  std::vector<std::string> flags;
  for (const BranchInputReport& input : inputs) {
    flags.push_back(flag_text("set", input.name + "=" + value_to_offer(input)));
  }
  return fmt::to_string(fmt::join(flags, " "));
}

}  // namespace

std::vector<BranchInputReport> branch_inputs(Editor& editor) { return inputs_that_control("If", editor); }

std::string value_to_offer(const BranchInputReport& input) { return input.values.empty() ? "?" : input.values[0]; }

std::string flags_to_pick_branches(Editor& editor) { return flags_to_set(branch_inputs(editor)); }

std::string flags_to_pick_branches(Model model, const std::map<std::string, std::string>& settled) {
  Editor editor(model);
  std::vector<BranchInputReport> inputs = branch_inputs(editor);
  std::erase_if(inputs, [&](const BranchInputReport& input) { return settled.contains(input.name); });
  return flags_to_set(inputs);
}

std::string advice_to_remove_an_if(Editor& editor, std::string_view time_name) {
  std::vector<std::string> flags{flags_to_pick_branches(editor), flags_to_fix_all(editor, time_name)};
  std::erase(flags, "");
  return flags.empty() ? "" : fmt::format("; these may decide the branch: {}", fmt::join(flags, " "));
}

std::string flags_to_fix_loop_counts(Editor& editor) { return flags_to_set(inputs_that_control("Loop", editor)); }

}  // namespace scanify
