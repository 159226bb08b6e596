#include "src/cli/arguments.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#define CXXOPTS_NO_REGEX  // It overflows the stack on a long argument.
#include <cxxopts.hpp>

#include "src/common.hpp"

namespace scanify {
namespace {

constexpr std::string_view kHelp =
    R"(Rewrites the RNN, GRU and LSTM nodes of an ONNX model as Scans of ordinary operators.

Usage:
  onnx-scanify IN OUT [options]  convert; OUT may be IN
  onnx-scanify inspect MODEL     list the recurrent nodes and Loops
  onnx-scanify compare A B       compare two models; takes --dim, --shape, --input, --tolerance

Options:
  --to scan|unroll           the form of the result (scan)
  --keep NAME[,NAME]         leave these operators, or the nodes so named, as they are
  --opset N                  raise the model to this opset
  --loops                    also convert Loops that walk a tensor
  --expose-state[=NODE,...]  carry the state in and out, for streaming
  --quantize int8            store and multiply the recurrent layers' weights in 8 bits
  --freeze-initializers      treat initializers that are also inputs as constants
  --dim NAME=N               fix a named dimension (repeatable)
  --shape INPUT=N,N,...      fix an input's shape (repeatable)
  --verify                   compare IN and the result in ONNX Runtime before writing
  --input NAME=FILE          an input for that comparison, .npy or .pb (repeatable)
  --tolerance X              a fixed limit on differences, as a share of max(1, largest output)
  --report FILE.json         record each node's outcome, the warnings and the figures
  --quiet                    print only warnings and errors
  --help, --version

Examples:
  onnx-scanify in.onnx out.onnx --verify
  onnx-scanify in.onnx out.onnx --keep LSTM --quantize int8
  onnx-scanify in.onnx cell.onnx --expose-state --to unroll --dim T=1

Exit status: 0 done, 1 the input or output could not be handled, 2 wrong usage, 3 the comparison failed.
)";

template <class... Values>
[[noreturn]] void misuse(fmt::format_string<Values...> message, Values&&... values) {
  throw UsageError(fmt::format(message, std::forward<Values>(values)...));
}

std::vector<std::string> list_in(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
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

/// A name may hold "=" if the value is numbers, and a path may otherwise.
std::pair<std::string, std::string> assignment(const std::string& text, const std::string& flag) {
  const size_t sign = flag == "input" ? text.find('=') : text.rfind('=');
  if (sign == std::string::npos || sign == 0) misuse("--{} needs NAME=VALUE, not {}", flag, quote(text));
  return {text.substr(0, sign), text.substr(sign + 1)};
}

template <class T>
void set_once(std::map<std::string, T>& values, const std::string& name, const T& value) {
  if (values.emplace(name, value).first->second != value) misuse("{} is given two different values", quote(name));
}

void apply(const std::string& flag, const std::string& value, Arguments& arguments) {
  Options& options = arguments.options;
  const auto append_names = [&](std::vector<std::string>& names) {
    std::ranges::copy(list_in(value), std::back_inserter(names));
  };
  if (flag == "to") {
    if (value != "scan" && value != "unroll") misuse("--to takes scan or unroll, not {}", quote(value));
    options.to = value == "scan" ? Form::scan : Form::unroll;
  } else if (flag == "quantize") {
    if (value != "int8") misuse("--quantize takes int8, not {}", quote(value));
    options.quantize = Quantize::int8;
  } else if (flag == "keep") {
    append_names(options.keep);
  } else if (flag == "expose-state") {
    append_names(options.expose_state ? *options.expose_state : options.expose_state.emplace());
  } else if (flag == "opset") {
    options.opset = number_in(value, flag, 1);
  } else if (flag == "tolerance") {
    options.tolerance = number_in(value, flag, 0.0);
  } else if (flag == "report") {
    arguments.report = value;
  } else if (flag == "dim") {
    const auto [name, size] = assignment(value, flag);
    set_once(options.dims, name, number_in<int64_t>(size, flag, 1));
  } else if (flag == "shape") {
    const auto [name, sizes] = assignment(value, flag);
    std::vector<int64_t> shape;
    for (const std::string& size : list_in(sizes)) shape.push_back(number_in<int64_t>(size, flag, 1));
    set_once(options.shapes, name, shape);
  } else if (flag == "input") {
    const auto [name, file] = assignment(value, flag);
    set_once(options.inputs, name, std::filesystem::path(file));
  }
}

cxxopts::ParseResult parse(const std::vector<std::string>& words) {
  cxxopts::Options parser("onnx-scanify");
  for (const char* flag : {"loops", "freeze-initializers", "verify", "q,quiet", "h,help", "version"}) {
    parser.add_options()(flag, "");
  }
  for (const char* flag : {"to", "keep", "opset", "quantize", "dim", "shape", "input", "tolerance", "report"}) {
    parser.add_options()(flag, "", cxxopts::value<std::string>());
  }
  parser.add_options()("expose-state", "", cxxopts::value<std::string>()->implicit_value(""));
  std::vector<const char*> pointers{"onnx-scanify"};
  for (const std::string& word : words) pointers.push_back(word.c_str());
  try {
    return parser.parse(static_cast<int>(pointers.size()), pointers.data());
  } catch (const cxxopts::exceptions::exception& error) {
    misuse("{}", printable(error.what()));
  }
}

bool takes(Command command, const std::string& flag) {
  if (command == Command::convert || flag == "report" || flag == "quiet") return true;
  return command == Command::compare && (flag == "dim" || flag == "shape" || flag == "input" || flag == "tolerance");
}

void read_command(std::vector<std::string> words, Arguments& arguments) {
  if (!words.empty() && (words[0] == "inspect" || words[0] == "compare")) {
    arguments.command = words[0] == "inspect" ? Command::inspect : Command::compare;
    words.erase(words.begin());
  }
  arguments.files.assign(words.begin(), words.end());
  if (words.size() == (arguments.command == Command::inspect ? 1 : 2)) return;
  const char* wanted = arguments.command == Command::convert ? "an input and an output file" : "two models";
  misuse("expected {}, but got {}", arguments.command == Command::inspect ? "one model" : wanted,
         words.empty() ? "none" : quote_some(words));
}

}  // namespace

Arguments parse_arguments(const std::vector<std::string>& words) {
  const cxxopts::ParseResult parsed = parse(words);
  const auto is_set = [&](const std::string& flag) { return parsed[flag].as<bool>(); };
  if (is_set("help")) return {.command = Command::help};
  if (is_set("version")) return {.command = Command::version};

  Arguments arguments{.options = {.loops = is_set("loops"),
                                  .freeze_initializers = is_set("freeze-initializers"),
                                  .verify = is_set("verify")},
                      .quiet = is_set("quiet")};
  read_command(parsed.unmatched(), arguments);
  for (const cxxopts::KeyValue& given : parsed.arguments()) {
    if (!takes(arguments.command, given.key())) misuse("this command does not take --{}", given.key());
    apply(given.key(), given.value(), arguments);
  }
  const Options& options = arguments.options;
  if (arguments.command == Command::convert && !options.verify && (options.tolerance || !options.inputs.empty())) {
    misuse("--input and --tolerance need --verify");
  }
  return arguments;
}

std::string_view help_text() { return kHelp; }

}  // namespace scanify
