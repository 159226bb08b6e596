#include "src/cli/arguments.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <utility>

#define CXXOPTS_NO_REGEX  // It overflows the stack on a long argument.
#include <cxxopts.hpp>

#include "src/cli/name_lists.hpp"
#include "src/cli/shape_text.hpp"
#include "src/common.hpp"
#include "src/flags.hpp"
#include "src/pipeline/plan.hpp"

namespace scanify {
namespace {

constexpr std::string_view kHelp =
    R"(Fits an ONNX sequence model to a runtime, and keeps what it computes.

Start here. This tells what the model is, and prints the next commands with its own names:
  onnx-scanify inspect in.onnx

My runtime refuses this model:
  onnx-scanify in.onnx out.onnx --target onnx2torch --dim T=20 --verify
I need it to run frame by frame:
  onnx-scanify in.onnx frame.onnx --stream T --target onnxruntime --verify
It takes one frame a call, and I have whole files:
  onnx-scanify in.onnx whole.onnx --sequence --state state=next_state --target onnxruntime --verify
It came out as a slow Loop, or as unrolled steps:
  onnx-scanify in.onnx fast.onnx --target onnxruntime --verify
It was traced at one batch and one length:
  onnx-scanify in.onnx free.onnx --shape features=N,T,8 --target onnxruntime --verify
I want it smaller:
  onnx-scanify in.onnx small.onnx --quantize int8 --verify
My NPU takes only integers:
  onnx-scanify in.onnx npu.onnx --quantize w8a16 --state state=next_state --samples frames.npy --target qnn

Usage:
  onnx-scanify IN OUT [options]  convert; OUT may be IN, or -o OUT. With no options, each layer becomes a Scan.
  onnx-scanify inspect MODEL     tell what the model is, and what to type next; takes --target
  onnx-scanify compare A B       compare two models; takes --dim, --shape, --set, --input, --samples, --tolerance
  onnx-scanify targets [NAME]    list the built-in targets, or print one as JSON
{}
Output:
  --report FILE.json            record each node's outcome, the warnings and the figures
  --quiet                       print only warnings and errors
  --help, --version

Exit status: 0 done, 1 the input or output could not be handled, 2 wrong usage, 3 the result differs or is too noisy.
)";

template <class... Values>
[[noreturn]] void misuse(fmt::format_string<Values...> message, Values&&... values) {
  throw UsageError(fmt::format(message, std::forward<Values>(values)...));
}

/// A name and a path may both hold "=". This is the first one after which a file is named, or else the first.
size_t sign_before_path(const std::string& text) {
  std::error_code no_such_path;
  for (size_t sign = text.find('='); sign != std::string::npos; sign = text.find('=', sign + 1)) {
    if (std::filesystem::exists(text.substr(sign + 1), no_such_path)) return sign;
  }
  return text.find('=');
}

template <class Number>
Number number_in(const std::string& text, const std::string& flag, Number least) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number) || number < least) {
    misuse("--{} needs a number from {} up, not {}", flag, least, quote(text));
  }
  return number;
}

// Each `read_value` takes one occurrence of a flag into a field of its type.

void read_value(const std::string& text, const std::string& flag, int& field) { field = number_in(text, flag, 1); }
void read_value(const std::string& text, const std::string& flag, int64_t& field) {
  field = number_in<int64_t>(text, flag, 1);
}
void read_value(const std::string& text, const std::string& flag, double& field) { field = number_in(text, flag, 0.0); }
void read_value(const std::string& text, const std::string& /*flag*/, std::string& field) { field = text; }
void read_value(const std::string& text, const std::string& /*flag*/, std::filesystem::path& field) { field = text; }

void read_value(const std::string& text, const std::string& flag, ShapeOption::value_type& field) {
  if (text.empty() || text.starts_with('-') || text == "?" || text == "...") {
    misuse("--{} needs a number from 1 up, or a name such as N for a dynamic size, in the place of {}", flag,
           quote(text));
  }
  const bool is_a_name = std::isalpha(static_cast<unsigned char>(text[0])) != 0;
  field = is_a_name ? ShapeOption::value_type(text) : number_in<int64_t>(text, flag, 1);
}

void read_value(const std::string& text, const std::string& flag, ShapeOption& field) {
  for (const std::string& size : split_shape(text)) read_value(size, flag, field.emplace_back());
}

void read_value(const std::string& text, const std::string& flag, std::vector<SampleSource>& field) {
  std::error_code no_such_path;
  const size_t sign = std::filesystem::exists(text, no_such_path) ? std::string::npos : sign_before_path(text);
  if (text.empty() || sign == 0 || sign == text.size() - 1) {
    misuse("--{} needs NAME=FILE, a file or a folder, not {}", flag, quote(text));
  }
  field.push_back(sign == std::string::npos ? SampleSource{text}
                                            : SampleSource{text.substr(sign + 1), text.substr(0, sign)});
}

template <class Enum>
  requires std::is_enum_v<Enum>
void read_value(const std::string& text, const std::string& flag, Enum& field) {
  std::vector<std::string_view> words;
  for (const auto& [word, value] : choices_of(field)) {
    if (text == words.emplace_back(word)) field = value;
  }
  if (std::ranges::count(words, text) == 0) {
    misuse("--{} takes {}, not {}", flag, fmt::join(words, " or "), quote(text));
  }
}

template <class Item>
void read_value(const std::string& text, const std::string& flag, std::optional<Item>& field) {
  read_value(text, flag, field ? *field : field.emplace());
}

template <class Item>
void read_value(const std::string& text, const std::string& flag, std::map<std::string, Item>& field) {
  // Numbers hold no "=", so any before the last is part of the name.
  const size_t sign = std::is_same_v<Item, std::filesystem::path> ? sign_before_path(text) : text.rfind('=');
  if (sign == std::string::npos || sign == 0) {
    misuse("--{} needs NAME=VALUE, not {}; onnx-scanify inspect lists the model's names", flag, quote(text));
  }
  const std::string name = text.substr(0, sign);
  Item value{};
  read_value(text.substr(sign + 1), flag, value);
  if (field.emplace(name, value).first->second != value) misuse("{} is given two different values", quote(name));
}

void append(std::vector<std::string>& field, const std::vector<std::string>& names) {
  field.insert(field.end(), names.begin(), names.end());
}
void append(std::optional<std::vector<std::string>>& field, const std::vector<std::string>& names) {
  append(field ? *field : field.emplace(), names);
}

template <class Field>
void read_flag(const Flag<Field>& flag, const cxxopts::ParseResult& parsed, Arguments& arguments) {
  const std::string name(flag.name);
  for (const cxxopts::KeyValue& given : parsed.arguments()) {
    if (given.key() != name) continue;
    const bool is_taken = arguments.command == Command::convert ||
                          (arguments.command == Command::compare && flag.is_for_compare_too) ||
                          (arguments.command == Command::inspect && name == "target");
    if (!is_taken && arguments.lacks_an_output) misuse("--{} needs an output file; name it after the model", name);
    if (!is_taken) misuse("this command does not take --{}", name);
    if constexpr (std::is_same_v<Field, bool>) {
      arguments.options.*flag.field = parsed[name].as<bool>();
    } else if constexpr (std::is_convertible_v<std::vector<std::string>, Field>) {
      append(arguments.options.*flag.field, split_names(given.value(), arguments.files[0]));
    } else {
      read_value(given.value(), name, arguments.options.*flag.field);
    }
  }
}

cxxopts::ParseResult parse(const std::vector<std::string>& words) {
  cxxopts::Options parser("onnx-scanify");
  parser.add_options()("q,quiet", "")("h,help", "")("version", "")("report", "", cxxopts::value<std::string>());
  parser.add_options()("o", "", cxxopts::value<std::string>());
  for_each_flag([&](const auto& flag) {
    const std::shared_ptr<cxxopts::Value> value =
        flag.value.empty() ? cxxopts::value<bool>() : cxxopts::value<std::string>();
    if (flag.value.starts_with("[=")) value->implicit_value("");
    parser.add_options()(std::string(flag.name), "", value);
  });
  std::vector<const char*> pointers{"onnx-scanify"};
  for (const std::string& word : words) pointers.push_back(word.c_str());
  try {
    return parser.parse(static_cast<int>(pointers.size()), pointers.data());
  } catch (const cxxopts::exceptions::exception& error) {
    misuse("{}", printable(error.what()));
  }
}

void read_command(std::vector<std::string> words, const std::optional<std::string>& output, Arguments& arguments) {
  // A model may be called "targets" too.
  const bool names_a_target = words.size() == 2 && !std::filesystem::is_regular_file(words[0]);
  if ((words.size() == 1 || names_a_target) && words[0] == "targets" && !output) {
    arguments.command = Command::targets;
    if (words.size() == 2) arguments.options.target = words[1];
    return;
  }
  if (!words.empty() && (words[0] == "inspect" || words[0] == "compare")) {
    arguments.command = words[0] == "inspect" ? Command::inspect : Command::compare;
    words.erase(words.begin());
  }
  if (output && arguments.command != Command::convert) misuse("this command writes no model, so it does not take -o");
  if (output) words.push_back(*output);
  arguments.lacks_an_output = arguments.command == Command::convert && words.size() == 1 && !output;
  if (arguments.lacks_an_output) arguments.command = Command::inspect;
  arguments.files.assign(words.begin(), words.end());
  if (words.size() == (arguments.command == Command::inspect ? 1 : 2)) return;
  const char* wanted = arguments.command == Command::convert ? "an input and an output file" : "two models";
  const bool has_part_of_a_shape = std::ranges::any_of(
      words, [](const std::string& word) { return word.ends_with(',') || word.ends_with(']') || word.ends_with(')'); });
  misuse("expected {}, but got {}{}", arguments.command == Command::inspect ? "one model" : wanted,
         words.empty() ? "none" : quote_some(words),
         has_part_of_a_shape ? "; put a shape that has spaces in quotes" : "");
}

}  // namespace

Arguments parse_arguments(const std::vector<std::string>& words) {
  const cxxopts::ParseResult parsed = parse(words);
  const auto is_set = [&](const std::string& flag) { return parsed[flag].as<bool>(); };
  if (is_set("help")) return {.command = Command::help};
  if (is_set("version")) return {.command = Command::version};

  Arguments arguments{.quiet = is_set("quiet")};
  if (parsed.count("o") > 1) misuse("-o is given twice");
  read_command(parsed.unmatched(), parsed.count("o") > 0 ? std::optional(parsed["o"].as<std::string>()) : std::nullopt,
               arguments);
  if (parsed.count("report") > 0) arguments.report = parsed["report"].as<std::string>();
  for_each_flag([&](const auto& flag) { read_flag(flag, parsed, arguments); });
  const Options& options = arguments.options;
  if (arguments.command == Command::convert && !why_data_is_unused(options).empty()) {
    misuse("{}", why_data_is_unused(options));
  }
  if (parsed.count("stream") > 0 && options.stream.empty()) misuse("--stream needs DIM or INPUT=AXIS");
  if (parsed.count("outputs") > 0 && options.outputs.empty()) misuse("--outputs needs the name of a value");
  return arguments;
}

std::string help_text() {
  std::string flags;
  std::string_view group;
  for_each_flag([&](const auto& flag) {
    if (std::exchange(group, flag.group) != flag.group) flags += fmt::format("\n{}:\n", group);
    flags += fmt::format("  {:<28}  {}\n", fmt::format("--{}{}", flag.name, flag.value), flag.help);
  });
  return fmt::format(kHelp, flags);
}

}  // namespace scanify
