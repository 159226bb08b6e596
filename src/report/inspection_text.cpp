#include "src/report/inspection_text.hpp"

#include <algorithm>
#include <span>
#include <sstream>

#include "src/advice/flags.hpp"
#include "src/report/table.hpp"

namespace scanify {
namespace {

constexpr size_t kColumns = 120;
constexpr size_t kMostNodesListed = 8;
constexpr size_t kMostOperatorsListed = 7;

/// Fills lines with the pieces, which are safe to print. Each line but the last ends with `continuation`.
void print_wrapped(std::string line, const std::vector<std::string>& pieces, size_t indent,
                   std::string_view continuation, std::ostream& out) {
  for (bool is_first = true; const std::string& piece : pieces) {
    if (!std::exchange(is_first, false)) {
      const bool fits = characters(line) + 1 + characters(piece) + continuation.size() <= kColumns;
      if (!fits) out << line << continuation << '\n';
      line = fits ? line + ' ' : std::string(indent, ' ');
    }
    line += piece;
  }
  out << line << '\n';
}

void print_fact(std::string_view label, const std::string& text, std::ostream& out, size_t indent = 9) {
  std::istringstream stream(text);
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(printable(word));
  print_wrapped(fmt::format("{:<{}}", label, indent), words, indent, "", out);
}

std::string exporter_text(const Report& report, const ModelReport& model) {
  int64_t nodes = 0;
  for (const auto& [op, count] : report.operators) nodes += count;
  return fmt::format("opset {}, {}, {}{}", model.opset, counted(nodes, "node"), bytes_text(model.bytes),
                     model.exporter.empty() ? "" : ", exported by " + model.exporter);
}

void print_signature(const Report& report, std::ostream& out) {
  std::vector<Row> rows;
  const auto add = [&](const char* side, const ValueReport& value) {
    rows.push_back({side, value.name, value.shape ? type_and_shape(value.type, *value.shape) : value.type});
  };
  for (const ValueReport& input : report.inputs) add("input  ", input);
  for (const ValueReport& output : report.outputs) add("output ", output);
  print_table(rows, out);
}

std::string recurrences_text(const Report& report) {
  std::vector<std::string> parts;
  for (const char* op : {"RNN", "GRU", "LSTM", "DynamicQuantizeLSTM", "Loop", "Scan"}) {
    if (report.operators.contains(op)) parts.push_back(counted(report.operators.at(op), op));
  }
  if (std::ranges::any_of(report.nodes, [](const NodeReport& node) { return node.steps.has_value(); })) {
    parts.emplace_back("steps that the exporter has unrolled");
  }
  return parts.empty() ? "no recurrent node and no Loop" : fmt::to_string(fmt::join(parts, ", "));
}

std::string time_text(const std::optional<TimeReport>& time) {
  if (!time) return "no axis of the inputs seems to be time";
  const std::string axes = axes_text(time->inputs);
  if (time->kind == "frame") {
    return "the model seems to take one frame or chunk a call" + (axes.empty() ? "" : ", on " + axes);
  }
  return "seems to be " + axes +
         (time->kind == "dynamic" ? ", which is dynamic" : ", whose length the exporter has fixed");
}

std::string branch_text(const BranchInputReport& input) {
  if (input.values.empty()) return input.name + " picks a branch";
  const bool is_boolean = input.values[0] == "true";
  return fmt::format("{} picks a branch: {}{}", input.name, fmt::join(input.values, " or "),
                     is_boolean ? "" : ", or any other value");
}

std::string stream_text(const StreamReport& stream) {
  std::vector<std::string> delays;
  for (const auto& [output, delay] : stream.delay) {
    if (delay > 0) delays.push_back(fmt::format("{} comes {} late", output, counted(delay, "step")));
  }
  const std::string chunks =
      stream.multiple > 1 ? fmt::format(" in chunks of {} steps or a multiple,", stream.multiple) : "";
  if (delays.empty()) return fmt::format("yes,{} with no delay", chunks);
  return fmt::format("yes,{} but it looks ahead: {}", chunks, fmt::join(delays, ", "));
}

void print_time(const Report& report, std::ostream& out) {
  print_fact("time", time_text(report.time), out);
  for (const auto& [input, output] : report.state_pairs) {
    print_fact("state", fmt::format("the output {} seems to be the next call's input {}", output, input), out);
  }
  for (const BranchInputReport& input : report.branch_inputs) print_fact("branch", branch_text(input), out);
  if (report.stream) print_fact("streams", stream_text(*report.stream), out);
  if (report.refusals.contains("stream")) {
    std::string text = report.stream ? "but not for this target: " : "no: ";
    if (!report.stream && !report.state_pairs.empty()) text = "no, but with its own state it may not need to: ";
    print_fact(report.stream ? "" : "streams", text + report.refusals.at("stream"), out);
  }
  print_fact("has", recurrences_text(report), out);
}

std::string size_text(const std::optional<int64_t>& size, const NodeReport& node) {
  if (size) return std::to_string(*size);
  return node.constant_weights.has_value() ? "?" : "-";
}

void print_nodes(const std::vector<NodeReport>& nodes, std::ostream& out) {
  if (nodes.empty()) return;
  const auto or_dash = [](const std::string& text) { return text.empty() ? "-" : text; };
  std::vector<Row> rows{{"  node", "op", "direction", "input", "hidden", "attributes"}};
  std::vector<std::string> remarks;
  for (const NodeReport& node : std::span(nodes).first(std::min(nodes.size(), kMostNodesListed))) {
    rows.push_back({"  " + node.name, source_text(node), or_dash(node.direction), size_text(node.input_size, node),
                    size_text(node.hidden_size, node), or_dash(fmt::to_string(fmt::join(node.attributes, " ")))});
  }
  for (const NodeReport& node : nodes) {
    const bool stays = node.outcome == Outcome::kept || node.outcome == Outcome::refused;
    if (stays && remarks.size() < kMostNodesListed) {
      remarks.push_back(node.name + " cannot become a Scan: " + node.reason);
    }
  }
  print_table(rows, out);
  if (nodes.size() > kMostNodesListed) {
    out << "  and " << nodes.size() - kMostNodesListed << " more, which --report lists\n";
  }
  for (const std::string& remark : remarks) print_fact("", remark, out, 2);
}

/// Puts the recurrences first, which are what most runtimes refuse a model for, and then the commonest.
std::string lacking_text(const std::map<std::string, int64_t>& lacking) {
  if (lacking.empty()) return "nothing";
  std::vector<std::pair<std::string, int64_t>> sorted(lacking.begin(), lacking.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) {
    constexpr std::array kFirst{"RNN", "GRU", "LSTM", "Loop", "Scan", "If"};
    return std::pair(std::ranges::count(kFirst, entry.first), entry.second);
  });
  std::vector<std::string> names;
  for (const auto& [op, count] : std::span(sorted).first(std::min(sorted.size(), kMostOperatorsListed))) {
    names.push_back(op);
  }
  if (sorted.size() > names.size()) names.push_back(fmt::format("and {} more", sorted.size() - names.size()));
  return fmt::to_string(fmt::join(names, ", "));
}

/// Prints all the built-in targets, unless one was asked for.
void print_lacks(const Report& report, const std::optional<std::string>& wanted, std::ostream& out) {
  std::map<std::pair<size_t, std::string>, std::vector<std::string>> targets_by_lack;
  for (const auto& [target, lacking] : report.lacks) {
    if (!wanted || lowercase(*wanted) == target) {
      targets_by_lack[{lacking.size(), lacking_text(lacking)}].push_back(target);
    }
  }
  if (!targets_by_lack.empty()) {
    out << "\nOperators of this model that a target lacks, or runs wrongly:\n";
  }
  for (const auto& [lack, targets] : targets_by_lack) {
    print_fact("", fmt::format("{}: {}", fmt::join(targets, ", "), lack.second), out, 2);
  }
}

/// A dimension that no input has is the new axis of --sequence.
bool counts_the_calls(const std::string& word, const Report& report) {
  const std::variant<int64_t, std::string> name = word.substr(0, word.rfind('='));
  return std::ranges::none_of(report.inputs, [&](const ValueReport& input) {
    return input.shape && std::ranges::count(*input.shape, name) > 0;
  });
}

/// Says what the user must check or fill in.
void print_remarks(const CommandReport& command, const Report& report, std::ostream& out) {
  bool has_a_size_to_fill_in = false;
  for (size_t at = 1; at < command.flags.size(); ++at) {
    const std::string& word = command.flags[at];
    if (word.find('?', word.rfind('=')) == std::string::npos) continue;
    if (command.flags[at - 1] == "--dim" && counts_the_calls(word, report)) {
      out << "  # In " << printable(word) << ", write the number of calls.\n";
    } else {
      has_a_size_to_fill_in = true;
    }
  }
  if (has_a_size_to_fill_in) {
    out << "  # Replace each ? by the size that your input has in one call, such as its number of frames or samples.\n";
  }
  if (std::ranges::count(command.flags, "--state") > 0) {
    out << "  # Check the --state pairs first: they are inferred, and --verify cannot tell a wrong one.\n";
  }
}

void print_command(const CommandReport& command, const Report& report, const std::filesystem::path& path,
                   std::ostream& out) {
  static const std::map<std::string, std::pair<const char*, const char*>> kPurposeAndFile{
      {"target", {"Fit it to the target", "out.onnx"}},
      {"stream", {"Run it frame by frame", "frame.onnx"}},
      {"sequence", {"Do many calls in one", "whole.onnx"}},
      {"free", {"Free the sizes that the exporter has fixed", "free.onnx"}},
      {"faster", {"Make it faster in ONNX Runtime", "fast.onnx"}}};
  const auto& [purpose, file] = kPurposeAndFile.at(command.job);
  // The result must not take the place of the model.
  std::vector<std::string> pieces{"onnx-scanify", for_a_shell(path.string()),
                                  (path.filename() == file ? "new_" : "") + std::string(file)};
  for (bool has_a_flag = false; const std::string& word : command.flags) {
    // A flag stays on one line with its value.
    if (std::exchange(has_a_flag, !has_a_flag && word != "--sequence")) {
      pieces.back() += " " + for_a_shell(word);
    } else {
      pieces.push_back(word);
    }
  }
  out << "  # " << purpose << '\n';
  print_remarks(command, report, out);
  print_wrapped("  ", pieces, 6, " \\", out);
}

void print_commands(const Report& report, const std::filesystem::path& path, std::ostream& out) {
  if (report.refusals.contains("target")) {
    out << "\nNo flags were found that fit it to the target:\n";
    print_fact("", report.refusals.at("target"), out, 2);
  }
  if (!report.commands.empty()) out << "\nThese commands have been tried. Add --verify to check a result:\n";
  for (const CommandReport& command : report.commands) print_command(command, report, path, out);
}

}  // namespace

void print_inspection(const Report& report, const std::filesystem::path& path, const std::optional<std::string>& target,
                      std::ostream& out) {
  if (report.model) print_fact("model", exporter_text(report, *report.model), out);
  print_signature(report, out);
  print_time(report, out);
  print_nodes(report.nodes, out);
  print_lacks(report, target, out);
  print_commands(report, path, out);
  if (!target) {
    out << "\nFor another runtime, add --target NAME to this command. --help has the jobs that make a model smaller.\n";
  }
}

}  // namespace scanify
