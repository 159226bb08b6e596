#include "src/target/target_file.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "src/target/slips.hpp"

namespace scanify {
namespace {

constexpr int64_t kMaxTargetBytes = 1 << 20;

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

std::set<std::string> operators_in(const nlohmann::json& list, const std::string& key) {
  std::set<std::string> op_types;
  for (const std::string& op_type : texts_in(list, key)) op_types.insert(without_standard_domain(op_type));
  return op_types;
}

std::set<std::string> fallback_in(const nlohmann::json& value, const std::string& key) {
  if (value.is_array()) return operators_in(value, key);
  if (!value.is_boolean()) fail("{} must be true or false, or a list of operators", quote(key));
  return value ? std::set<std::string>{Target::kEveryOperator} : std::set<std::string>();
}

std::set<Type> types_in(const nlohmann::json& list, const std::string& key) {
  std::set<Type> types;
  for (const std::string& name : texts_in(list, key)) {
    const std::optional<Type> type = type_named(name);
    if (!type) fail(R"({} lists {}, which is no type; write it like "float32" or "bool")", quote(key), quote(name));
    types.insert(*type);
  }
  return types;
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
    for (std::string& text : texts_in(list, op_type)) {
      restrictions[without_standard_domain(op_type)].emplace_back(std::move(text));
    }
  }
  return restrictions;
}

/// `kind` is what a message calls one of the items.
template <class Item>
std::set<Item> named_items_in(const nlohmann::json& list, const std::string& key, std::string_view kind,
                              const std::map<std::string, Item>& by_name) {
  std::set<Item> items;
  for (const std::string& name : texts_in(list, key)) {
    if (!by_name.contains(name)) {
      fail("there is no {} {}; the {} are '{}'", kind, quote(name), key, fmt::join(std::views::keys(by_name), "', '"));
    }
    items.insert(by_name.at(name));
  }
  return items;
}

std::set<Fault> faults_in(const nlohmann::json& list, const std::string& key) {
  return named_items_in<Fault>(list, key, "fault",
                               {{"fuses Pad into MaxPool", Fault::fuses_pad_into_max_pool},
                                {"trusts inferred sizes", Fault::trusts_inferred_sizes},
                                {"layers drop NaN", Fault::layers_drop_nan},
                                {"layers abort when empty", Fault::layers_abort_when_empty},
                                {"reads types from names", Fault::reads_types_from_names},
                                {"saturates 8-bit products", Fault::saturates_8_bit_products}});
}

std::set<Speedup> speedups_in(const nlohmann::json& list, const std::string& key) {
  return named_items_in<Speedup>(list, key, "speedup",
                                 {{"hoisting from loops", Speedup::hoisting_from_loops},
                                  {"ConvTranspose as Conv", Speedup::conv_transpose_as_conv},
                                  {"short Conv as product", Speedup::short_conv_as_product},
                                  {"Gather as Slices", Speedup::gather_as_slices},
                                  {"grouped layers as one", Speedup::grouped_layers_as_one}});
}

Target read_target(const nlohmann::json& json, const std::string& name) {
  if (!json.is_object()) fail(R"(it must be an object, such as {{"operators": ["Add", "MatMul"], "opset": 11}})");
  static const std::map<std::string, bool Target::*> switches = {{"all_inputs_read", &Target::needs_all_inputs_read},
                                                                 {"fixed_shapes", &Target::needs_fixed_shapes},
                                                                 {"prefers_unsigned", &Target::prefers_unsigned},
                                                                 {"named_dims", &Target::needs_named_dims},
                                                                 {"single_file", &Target::needs_single_file}};
  static const std::map<std::string, Target::Restrictions Target::*> uses = {
      {"avoid", &Target::restrictions}, {"slow", &Target::slow_uses}, {"wrong", &Target::wrong_uses}};
  Target target{.name = name};
  for (const auto& [key, value] : json.items()) {
    if (key == "operators") {
      target.operators = operators_in(value, key);
    } else if (key == "fallback") {
      target.fallback = fallback_in(value, key);
    } else if (key == "io_types") {
      target.io_types = types_in(value, key);
    } else if (key == "opset" || key == "oldest_opset") {
      (key == "opset" ? target.newest_opset : target.oldest_opset) = opset_in(value, key);
    } else if (const auto list = uses.find(key); list != uses.end()) {
      target.*list->second = restrictions_in(value, key);
    } else if (key == "faults") {
      target.faults = faults_in(value, key);
    } else if (key == "speedups") {
      target.speedups = speedups_in(value, key);
    } else if (const auto field = switches.find(key); field != switches.end()) {
      target.*field->second = boolean_in(value, key);
    } else if (key != "runtime" && key != "evidence" && key != "notes") {
      fail(
          "there is no key {}; the keys are operators, opset, oldest_opset, avoid, wrong, slow, speedups, faults, "
          "fallback, io_types, fixed_shapes, named_dims, single_file, all_inputs_read, prefers_unsigned, runtime, "
          "evidence and notes",
          quote(key));
    }
  }
  if (target.operators.empty()) fail("it lists no 'operators'");
  if (target.newest_opset && target.oldest_opset > target.newest_opset) fail("its 'oldest_opset' is past its 'opset'");
  return target;
}

/// A built-in name comes before a file of that name. In other letters than its own it comes only before a folder.
bool names_a_file(const std::string& name) {
  if (built_in_targets().contains(name)) return false;
  std::error_code no_such_file;
  const std::filesystem::file_status status = std::filesystem::status(name, no_such_file);
  if (std::filesystem::exists(status) && !std::filesystem::is_directory(status)) return true;
  // A dot before a digit is part of a version.
  const std::string extension = std::filesystem::path(name).extension().string();
  return name.find('/') != std::string::npos || extension.find_first_not_of(".0123456789") != std::string::npos;
}

/// A copy of a built-in target from before the key `faults` lacks what has since been found wrong in its runtime.
void add_later_findings(Target& copy, const nlohmann::json& json) {
  if (copy.faults || !json.contains("runtime")) return;
  for (const auto& [name, text] : built_in_targets()) {
    const nlohmann::json known = parse_target(text);
    if (known.at("runtime") != json.at("runtime")) continue;
    const Target current = read_target(known, name);
    copy.faults = current.faults;
    copy.needs_all_inputs_read = current.needs_all_inputs_read;
    copy.needs_named_dims = current.needs_named_dims;
    if (copy.wrong_uses.empty()) copy.wrong_uses = current.wrong_uses;
    if (!current.fallback.empty()) return;  // What it avoids is only slower.
    for (const auto& [op_type, restrictions] : current.restrictions) {
      std::ranges::copy(restrictions, std::back_inserter(copy.restrictions[op_type]));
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
  if (const auto found = built_in_targets().find(lowercase(name)); found != built_in_targets().end()) {
    return found->second;
  }
  const auto keys = std::views::keys(built_in_targets());
  const std::vector<std::string> names(keys.begin(), keys.end());
  fail("there is no target {}{}; give a JSON file, or one of {}", quote(name), offer_nearest(name, names),
       fmt::join(names, ", "));
}

std::string summary_of_target(const std::string& text) {
  const nlohmann::json json = parse_target(text);
  return fmt::format("{}; {}", json.value("runtime", ""), json.value("evidence", ""));
}

Target load_target(const std::string& name) {
  if (!names_a_file(name)) return read_target(parse_target(built_in_target(name)), lowercase(name));
  const std::shared_ptr<const Storage> file = file_storage(name);
  try {
    if (file->size() > kMaxTargetBytes) fail("it is larger than 1 MiB, and so no list of operators");
    std::string buffer;
    const nlohmann::json json = parse_target(std::string(file->read(0, file->size(), buffer)));
    Target target = read_target(json, name);
    require_no_slips(target);
    target.unknown_operators = unknown_operators(target);
    add_later_findings(target, json);
    return target;
  } catch (const InputError& error) {
    fail("cannot use {} as a target: {}", quote(name), error.what());
  }
}

const Target& default_runtime() {
  static const Target target = load_target("onnxruntime");
  return target;
}

}  // namespace scanify
