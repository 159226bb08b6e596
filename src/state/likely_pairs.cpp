#include "src/state/likely_pairs.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "src/advice/control_inputs.hpp"
#include "src/advice/flags.hpp"
#include "src/import/layer/layer.hpp"
#include "src/state/pairs.hpp"

namespace scanify {
namespace {

/// The search back from one value stops after so many, which keeps the whole search linear.
constexpr size_t kMostValuesSearched = 1000;

/// The values that this one is cut or joined from.
std::vector<std::string> origins_of(const std::string& name, Scope& scope) {
  std::vector<std::string> origins;
  NameSet seen;
  for (std::vector<std::string> open{name}; !open.empty() && seen.size() < kMostValuesSearched;) {
    const std::string value = open.back();
    open.pop_back();
    if (value.empty() || !seen.insert(value).second) continue;
    const NodeProto* node = scope.producer(value);
    if (node != nullptr && traits_of(*node).elements == Elements::joined) {
      open.insert(open.end(), node->input().begin(), node->input().end());
    } else if (node != nullptr && only_moves_elements(*node)) {
      open.push_back(input_of(*node, 0));
    } else {
      origins.push_back(value);
    }
  }
  return origins;
}

/// If the value is the last state of a layer, a Loop or a Scan, this is its first state. Otherwise it is empty.
std::string first_state_of(const std::string& last, Scope& scope) {
  const NodeProto* node = scope.producer(last);
  if (node == nullptr) return "";
  const auto at = static_cast<int>(std::ranges::find(node->output(), last) - node->output().begin());
  if (is_layer(*node) && at >= kFirstStateOutput) return input_of(*node, kFirstStateInput + at - kFirstStateOutput);
  if (is_op(*node, "Loop")) return input_of(*node, at + 2);
  const bool is_a_state = is_op(*node, "Scan") && at < node->input_size() - int_attribute(*node, "num_scan_inputs", 0);
  return is_a_state ? input_of(*node, at) : "";
}

/// The name without the words that tell an input from an output, so that "state_in" and "nextState" have one stem.
std::string stem_of(const std::string& name) {
  static const NameSet kSides{"final", "in",  "init",   "initial", "input", "last",    "n",   "new",
                              "next",  "old", "output", "out",     "past",  "present", "prev"};
  std::vector<std::string> words{""};
  for (unsigned char before = ' '; const unsigned char letter : name) {
    const bool starts_a_word =
        std::isdigit(letter) != std::isdigit(before) || std::isupper(letter) > std::isupper(before);
    if (std::isalnum(letter) == 0 || starts_a_word) words.emplace_back();
    if (std::isalnum(letter) != 0) words.back() += static_cast<char>(std::tolower(letter));
    before = letter;
  }
  std::erase_if(words, [](const std::string& word) { return word.empty() || kSides.contains(word); });
  return fmt::to_string(fmt::join(words, " "));
}

bool sounds_like_a_state(const std::string& name) {
  constexpr std::array kWords{"cache", "count", "hidden", "hist", "mem", "past", "prev", "state", "total"};
  const std::string lower = lowercase(name);
  const std::string stem = stem_of(name);
  const std::string_view first_word = std::string_view(stem).substr(0, stem.find(' '));
  return std::ranges::count(std::array{"h", "c", "hn", "cn", "hx", "cx"}, first_word) > 0 ||
         std::ranges::any_of(kWords, [&](const char* word) { return lower.find(word) != std::string::npos; });
}

/// Pairs inputs with outputs, by the best evidence first.
class PairFinder {
 public:
  PairFinder(Editor& editor, const NameSet& no_states) : scope_(editor) {
    for (const BranchInputReport& input : branch_inputs(editor)) pickers_of_branches_.insert(input.name);
    for (const ValueInfoProto& input : editor.graph().input()) {
      if (scope_.is_overridable(input.name())) continue;
      for (const Size& size : scope_.fact(input.name()).shape.value_or(Sizes())) {
        if (is_symbolic(size) && std::ranges::count(dynamic_sizes_, size) == 0) dynamic_sizes_.push_back(size);
      }
      has_data_ = has_data_ || no_states.contains(input.name());
      if (!no_states.contains(input.name())) inputs_.push_back(input.name());
    }
    candidates_.insert(inputs_.begin(), inputs_.end());
    open_inputs_ = inputs_;
    for (const ValueInfoProto& output : editor.graph().output()) {
      if (no_states.contains(output.name())) continue;
      outputs_.push_back(output.name());
      free_outputs_[output.name()] = fact_of_output(output, scope_);
    }
  }

  LikelyPairs find() {
    pair_by_the_graph();
    const std::optional<std::string> data = has_data_ ? std::nullopt : input_with_the_data();
    pair_by_name();
    std::erase_if(open_inputs_,
                  [&](const std::string& input) { return input == data || pickers_of_branches_.contains(input); });
    pair_in_order(sounds_like_a_state);
    if (data) set_aside_the_result_of(*data);
    pair_in_order([](const std::string& /*output*/) { return true; });
    LikelyPairs pairs;
    for (const std::string& input : inputs_) {
      if (input != data && paired_.contains(input)) pairs.emplace_back(input, paired_.at(input));
    }
    return pairs;
  }

 private:
  bool try_pair(const std::string& input, const std::string& output) {
    const auto found = free_outputs_.find(output);
    if (!candidates_.contains(input) || paired_.contains(input) || found == free_outputs_.end()) return false;
    if (!may_be_fed_back(scope_.fact(input), found->second)) return false;
    paired_[input] = output;
    free_outputs_.erase(found);
    return true;
  }

  /// An input that a recurrence starts from goes with the output that gets its last state.
  void pair_by_the_graph() {
    for (const std::string& output : outputs_) {
      for (const std::string& last : origins_of(output, scope_)) {
        if (!free_outputs_.contains(output)) break;
        for (const std::string& input : origins_of(first_state_of(last, scope_), scope_)) try_pair(input, output);
      }
    }
  }

  /// One input must bring the data. It is taken to be the first that shows no sign of being a state.
  std::optional<std::string> input_with_the_data() const {
    const auto signs_of_a_state = [&](const std::string& input) {
      return std::tuple(pickers_of_branches_.contains(input), paired_.contains(input), sounds_like_a_state(input));
    };
    if (inputs_.empty()) return std::nullopt;
    return std::ranges::min(inputs_, {}, signs_of_a_state);
  }

  void pair_by_name() {
    Renames outputs_by_stem;
    for (const std::string& output : outputs_) outputs_by_stem.emplace(stem_of(output), output);
    for (const std::string& input : inputs_) {
      const auto output = outputs_by_stem.find(stem_of(input));
      if (output != outputs_by_stem.end()) try_pair(input, output->second);
    }
  }

  /// An output of the data's shape is more likely its result than the next value of a second signal.
  void set_aside_the_result_of(const std::string& data) {
    const auto is_an_open_state = [&](const std::string& input) {
      return !paired_.contains(input) && sounds_like_a_state(input);
    };
    if (outputs_.size() == 1 && std::ranges::any_of(open_inputs_, is_an_open_state)) return;
    for (const std::string& output : outputs_) {
      if (paired_.contains(data) || (!sounds_like_a_state(output) && try_pair(data, output))) return;
    }
  }

  /// Whether the output follows a dynamic size of the inputs, such as their length, that this input does not have.
  bool outgrows(const std::string& output, const std::string& input) {
    const Fact& taken = scope_.fact(input);
    const Fact& given = free_outputs_.at(output);
    for (int64_t axis = 0; taken.shape && axis < given.rank(); ++axis) {
      const Size size = given.dim(axis);
      const bool is_anothers =
          std::ranges::count(dynamic_sizes_, size) > 0 && std::ranges::count(*taken.shape, size) == 0;
      if (is_anothers && is_known(taken.dim(axis))) return true;
    }
    return false;
  }

  /// A model gives its results first, and then its states in the order in which it takes them. So this starts at the
  /// end.
  void pair_in_order(bool (*takes_part)(const std::string& output)) {
    std::vector<std::string> outputs(outputs_.rbegin(), outputs_.rend());
    std::erase_if(outputs,
                  [&](const std::string& output) { return !free_outputs_.contains(output) || !takes_part(output); });
    for (const std::string& input : std::views::reverse(open_inputs_)) {
      if (paired_.contains(input)) continue;
      const auto taken = std::ranges::find_if(
          outputs, [&](const std::string& output) { return !outgrows(output, input) && try_pair(input, output); });
      if (taken != outputs.end()) outputs.erase(taken);
    }
  }

  Scope scope_;
  bool has_data_ = false;  // Whether an input is known to bring the data.
  std::vector<std::string> inputs_;
  NameSet candidates_;  // The same inputs.
  NameSet pickers_of_branches_;
  std::vector<std::string> open_inputs_;  // Those that may be paired by their order alone.
  Sizes dynamic_sizes_;
  std::vector<std::string> outputs_;
  std::unordered_map<std::string, Fact> free_outputs_;
  Renames paired_;
};

}  // namespace

LikelyPairs likely_state_pairs(Editor& editor, const NameSet& no_states) {
  return PairFinder(editor, no_states).find();
}

std::string flags_for_states(const LikelyPairs& pairs) {
  std::vector<std::string> flags;
  for (const auto& [input, output] : pairs) flags.push_back(flag_text("state", fmt::format("{}={}", input, output)));
  return fmt::to_string(fmt::join(flags, " "));
}

}  // namespace scanify
