#include "src/target/target_file.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "onnx_rewrite/analysis/schema.hpp"

namespace scanify {
namespace {

constexpr int64_t kMaxTargetBytes = 1 << 20;
constexpr int kOldestTargetOpset = 7;

nlohmann::json parse_target(const std::string& text) {
  std::vector<NameSet> keys;
  const auto check = [&](int depth, nlohmann::json::parse_event_t event, const nlohmann::json& parsed) {
    using enum nlohmann::json::parse_event_t;
    if (depth > kMaxNesting) fail("it is nested too deep");
    if (event == object_start) keys.emplace_back();
    if (event == object_end) keys.pop_back();
    if (event == key && !keys.back().insert(parsed.get<std::string>()).second) {
      fail("it has the key {} twice", quote(parsed.get<std::string>()));
    }
    return true;
  };
  // PowerShell's > writes UTF-16.
  const bool is_utf16 = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
  std::u16string wide;
  for (size_t at = 0, high = text.starts_with('\xFF') ? 1 : 0; is_utf16 && at + 1 < text.size(); at += 2) {
    wide += static_cast<char16_t>((static_cast<uint8_t>(text[at + high]) * 256) +
                                  static_cast<uint8_t>(text[at + 1 - high]));
  }
  try {
    constexpr bool kAllowsComments = true;
    return is_utf16 ? nlohmann::json::parse(wide, check, true, kAllowsComments)
                    : nlohmann::json::parse(text, check, true, kAllowsComments);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    fail("it is no JSON: {}", one_line(message.substr(message.find(' ') + 1)));
  }
}

std::vector<std::string> texts_in(const nlohmann::json& list, const std::string& key) {
  if (!list.is_array() || !std::ranges::all_of(list, &nlohmann::json::is_string)) {
    fail(R"({} must be a list of texts, such as ["a", "b"])", quote(key));
  }
  return list;
}

std::string without_standard_domain(const std::string& op_type) {
  constexpr std::string_view kStandard = "ai.onnx:";
  return op_type.substr(op_type.starts_with(kStandard) ? kStandard.size() : 0);
}

int opset_in(const nlohmann::json& number, const std::string& key) {
  if (!number.is_number_integer() || number < kOldestTargetOpset || number > std::numeric_limits<int>::max()) {
    fail("{} must be a whole number from {} up", quote(key), kOldestTargetOpset);
  }
  return number;
}

bool boolean_in(const nlohmann::json& value, const std::string& key) {
  if (!value.is_boolean()) fail("{} must be true or false", quote(key));
  return value;
}

Target::Restrictions restrictions_in(const nlohmann::json& by_operator, const std::string& key) {
  if (!by_operator.is_object()) {
    fail(R"({} must give a list for each operator, such as {{"GRU": ["clip"]}})", quote(key));
  }
  Target::Restrictions restrictions;
  for (const auto& [op_type, list] : by_operator.items()) {
    for (std::string& text : texts_in(list, op_type)) restrictions[op_type].emplace_back(std::move(text));
  }
  return restrictions;
}

Target read_target(const nlohmann::json& json, const std::string& name) {
  if (!json.is_object()) fail(R"(it must be an object, such as {{"operators": ["Add", "MatMul"], "opset": 11}})");
  Target target{.name = name};
  for (const auto& [key, value] : json.items()) {
    if (key == "operators") {
      for (const std::string& op_type : texts_in(value, key)) target.operators.insert(without_standard_domain(op_type));
    } else if (key == "opset" || key == "oldest_opset") {
      (key == "opset" ? target.newest_opset : target.oldest_opset) = opset_in(value, key);
    } else if (key == "avoid") {
      target.restrictions = restrictions_in(value, key);
    } else if (key == "slow") {
      target.slow_uses = restrictions_in(value, key);
    } else if (key == "fixed_shapes" || key == "single_file") {
      (key == "fixed_shapes" ? target.needs_fixed_shapes : target.needs_single_file) = boolean_in(value, key);
    } else if (key != "runtime" && key != "evidence" && key != "notes") {
      fail(
          "there is no key {}; the keys are operators, opset, oldest_opset, avoid, slow, fixed_shapes, single_file, "
          "runtime, evidence and notes",
          quote(key));
    }
  }
  if (target.operators.empty()) fail("it lists no 'operators'");
  if (target.newest_opset && target.oldest_opset > target.newest_opset) fail("its 'oldest_opset' is past its 'opset'");
  return target;
}

/// At any opset. With no `subject`, only whether there is such an operator.
bool onnx_knows(const std::string& op_type, const std::string& subject = "") {
  return std::ranges::any_of(first_numbers(newest_opset() + 1), [&](int64_t opset) {
    const std::optional<OperatorForm> form = form_of(op_type, static_cast<int>(opset));
    return form && (subject.empty() || form->attributes.contains(subject) ||
                    std::ranges::count(form->inputs, subject) > 0 || std::ranges::count(form->outputs, subject) > 0);
  });
}

/// A restriction that is misspelled would let through what the runtime gets wrong.
void check_restrictions(const Target::Restrictions& by_operator, const std::string& key, const Target& target) {
  for (const auto& [op_type, restrictions] : by_operator) {
    if (op_type != Target::kEveryOperator && !target.has(op_type)) {
      fail("{} names {}, which 'operators' does not list", quote(key), quote(op_type));
    }
    if (!onnx_knows(op_type)) continue;
    for (const Restriction& restriction : restrictions) {
      for (const std::string& subject : restriction.subjects()) {
        if (!onnx_knows(op_type, subject)) {
          fail("{} has no attribute, input or output {} to avoid", op_type, quote(subject));
        }
      }
    }
  }
}

}  // namespace

const std::map<std::string, std::string>& built_in_targets() {
  static const std::map<std::string, std::string> targets = {
#include <built_in_targets.inc>  // CMake makes it.
  };
  return targets;
}

const std::string& built_in_target(const std::string& name) {
  std::vector<std::string> names;
  for (const auto& [known, text] : built_in_targets()) {
    if (names.emplace_back(known) == name) return text;
  }
  fail("there is no target {}; give a JSON file, or one of {}", quote(name), fmt::join(names, ", "));
}

std::string summary_of_target(const std::string& text) {
  const nlohmann::json json = parse_target(text);
  return fmt::format("{}; {}", json.value("runtime", ""), json.value("evidence", ""));
}

Target load_target(const std::string& name) {
  const bool is_path = name.find_first_of("./") != std::string::npos || std::filesystem::exists(name);
  if (built_in_targets().contains(name) || !is_path) return read_target(parse_target(built_in_target(name)), name);
  const std::shared_ptr<const Storage> file = file_storage(name);
  try {
    if (file->size() > kMaxTargetBytes) fail("it is larger than 1 MiB, and so no list of operators");
    std::string buffer;
    Target target = read_target(parse_target(std::string(file->read(0, file->size(), buffer))), name);
    check_restrictions(target.restrictions, "avoid", target);
    check_restrictions(target.slow_uses, "slow", target);
    for (const auto& [op_type, restrictions] : target.slow_uses) {
      if (op_type != "RNN" && op_type != "GRU" && op_type != "LSTM") {
        fail("'slow' names {}, but is only for RNN, GRU and LSTM", quote(op_type));
      }
    }
    return target;
  } catch (const InputError& error) {
    fail("cannot use {} as a target: {}", quote(name), error.what());
  }
}

const Target& onnxruntime_target() {
  static const Target target = load_target("onnxruntime");
  return target;
}

std::vector<std::string> unknown_operators(const Target& target) {
  std::vector<std::string> unknown;
  if (built_in_targets().contains(target.name)) return unknown;
  std::set<std::string> named = target.operators;
  for (const auto& [op_type, restrictions] : target.restrictions) named.insert(op_type);
  std::ranges::copy_if(named, std::back_inserter(unknown), [](const std::string& op_type) {
    return op_type != Target::kEveryOperator && op_type.find(':') == std::string::npos && !onnx_knows(op_type);
  });
  return unknown;
}

}  // namespace scanify
