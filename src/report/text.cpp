#include "src/report/text.hpp"

#include <algorithm>
#include <cmath>

#include "src/report/table.hpp"
#include "src/state/states.hpp"

namespace scanify {
namespace {

std::string outcome_text(const NodeReport& node) {
  const std::string reason = node.reason.empty() ? "" : ": " + node.reason;
  if (!node.native_op.empty()) {
    return fmt::format("-> {}{}{}", node.native_op, node.merged ? ", bidirectional" : "", reason);
  }
  if (node.outcome == Outcome::kept || node.outcome == Outcome::refused || node.outcome == Outcome::native) {
    return fmt::format("stays{}: {}", node.merged ? ", merged" : "", node.reason);
  }
  if (node.outcome == Outcome::removed) return (node.steps ? "" : "removed: ") + node.reason;
  const std::string op = node.outcome == Outcome::loop ? "Loop" : "Scan";
  const std::string nodes = node.direction == "bidirectional" && !node.merged ? counted(2, op) : op;
  const std::string calibrated =
      node.calibration_gain_db ? fmt::format(", calibrated (+{:.1f} dB)", *node.calibration_gain_db) : "";
  return fmt::format("-> {}{}{}{}{}", node.outcome == Outcome::unrolled ? "unrolled" : nodes,
                     node.merged ? ", merged" : "", node.quantized ? ", int8" : "", calibrated, reason);
}

void print_operators(const std::map<std::string, int64_t>& operators, std::ostream& out) {
  int64_t nodes = 0;
  std::vector<std::string> counts;
  for (const auto& [op, count] : operators) {
    nodes += count;
    counts.push_back(fmt::format("{} {}", count, printable(op)));
  }
  if (nodes > 0) out << fmt::format("{}: {}\n", counted(nodes, "node"), fmt::join(counts, ", "));
}

void print_freed_sizes(const std::vector<FreedSizeReport>& freed, std::ostream& out) {
  std::vector<Row> rows;
  for (const FreedSizeReport& size : freed) {
    const std::string outputs = size.outputs.empty() ? "" : "; the rows come out on " + axes_text(size.outputs);
    rows.push_back({"freed", size.kind, std::to_string(size.traced), "-> " + number_or_name(size.size),
                    axes_text(size.inputs) + outputs});
  }
  print_table(rows, out);
}

std::string joining_text(const StreamReport& stream, const std::string& output, int64_t axis) {
  std::string text = fmt::format("join it along axis {}", axis);
  const int64_t delay = stream.delay.at(output);
  if (delay == 0 || !stream.length) return text;
  auto in_input_steps = static_cast<double>(delay);
  for (const LengthStage& stage : stream.length->at(output)) {
    in_input_steps *= static_cast<double>(stage.over) / static_cast<double>(stage.times);
  }
  const double rounded = std::round(in_input_steps * 100) / 100;
  return fmt::format("{}, and drop its delay of {} ({} of the input)", text, counted(delay, "step"), rounded);
}

void print_stream(const StreamReport& stream, std::ostream& out) {
  const std::string multiple = stream.multiple > 1 ? fmt::format(", at multiples of {} steps", stream.multiple) : "";
  std::vector<Row> rows;
  for (const auto& [name, axis] : stream.inputs) {
    rows.push_back({"input", name, fmt::format("cut it along axis {}{}", axis, multiple)});
  }
  if (stream.present) {
    rows.push_back({"input", *stream.present, "1 for each step of the sequence, and 0 for the padding after its end"});
  }
  for (const auto& [name, axis] : stream.outputs) {
    rows.push_back(
        {"output", name,
         axis ? joining_text(stream, name, *axis) : "it has no time axis, and answers for the sequence so far"});
  }
  print_table(rows, out);
  if (stream.flush > 0) out << "after the sequence, feed at least " << counted(stream.flush, "step") << " of padding\n";
  if (stream.length_multiple > 1) {
    const std::string more = stream.length_remainder > 0 ? fmt::format("{} more than ", stream.length_remainder) : "";
    out << fmt::format("the length of the whole sequence must be {}a multiple of {}\n", more, stream.length_multiple);
  }
}

std::string start_text(const StateReport& state) {
  if (is_the_models_own(state)) return "the model's own";
  return state.has_default ? "starts at its learned default" : "start it at zeros";
}

void print_sequence(const SequenceReport& sequence, std::ostream& out) {
  out << fmt::format("the other inputs and outputs have a new first axis, {}, with one entry for each call\n",
                     printable(sequence.axis));
  out << fmt::format("{} of the {} of a call {} for all calls at once\n", sequence.nodes - sequence.nodes_in_loops,
                     counted(sequence.nodes, "node"), sequence.nodes - sequence.nodes_in_loops == 1 ? "runs" : "run");
}

std::string figure(double value) { return fmt::format("{:.1e}", value); }

std::string decibels(double value) { return fmt::format("{:.1f} dB", value); }

std::string quality_text(const OutputReport& entry) {
  if (!entry.snr_db) return entry.mismatch.empty() ? "equal" : "-";
  // Rounded down, so that only equal values show as 100%.
  if (entry.agreement) return fmt::format("{:.1f}% agree", std::floor(*entry.agreement * 1000) / 10);
  return decibels(*entry.snr_db);
}

std::string verdict_text(const OutputReport& entry) {
  if (!entry.judged) return "not judged";
  return entry.mismatch.empty() ? "ok" : "DIFFERS";
}

}  // namespace

void print_summary(const Report& report, std::ostream& out) {
  if (report.nodes.empty() && !report.stream && !report.sequence && report.freed.empty()) {
    out << "no recurrent node to convert\n";
  }
  std::vector<Row> nodes;
  for (const NodeReport& node : report.nodes) {
    nodes.push_back({node.name, source_text(node), node.direction,
                     node.hidden_size ? fmt::format("hidden {}", *node.hidden_size) : "", outcome_text(node)});
  }
  print_table(nodes, out);
  print_freed_sizes(report.freed, out);
  std::vector<Row> states;
  for (const StateReport& state : report.states) {
    states.push_back({"state", state.input, "->", state.output,
                      report.stream ? type_and_shape(state.type, state.shape) : "", start_text(state)});
  }
  print_table(states, out);
  if (report.stream) print_stream(*report.stream, out);
  if (report.sequence) print_sequence(*report.sequence, out);
  print_operators(report.operators, out);
  for (const std::string& text : report.approximations) out << "not exact: " << text << '\n';
  for (const std::string& hint : report.hints) out << hint << '\n';
}

void print_verification(const Verification& verification, std::ostream& out) {
  std::vector<Row> rows;
  const auto on_samples = [&](const std::string& text) { return verification.samples > 0 ? text : ""; };
  const auto for_a_tolerance = [&](const std::string& text) { return verification.min_snr_db ? "" : text; };
  const auto add_rows = [&](const std::string& kind, const std::vector<OutputReport>& entries) {
    if (!entries.empty()) {
      const bool is_fed_back =
          std::ranges::any_of(entries, [](const auto& each) { return each.fed_back_snr_db.has_value(); });
      rows.push_back({kind, on_samples("SNR"), is_fed_back ? "fed back" : "", on_samples("worst sample"), "absolute",
                      "relative", for_a_tolerance("tolerance"), for_a_tolerance("scale")});
    }
    for (const OutputReport& entry : entries) {
      rows.push_back({entry.name, on_samples(quality_text(entry)),
                      entry.fed_back_snr_db ? decibels(*entry.fed_back_snr_db) : "",
                      on_samples(entry.worst_sample ? std::to_string(*entry.worst_sample) : "-"),
                      figure(entry.max_absolute), figure(entry.max_relative), for_a_tolerance(figure(entry.tolerance)),
                      for_a_tolerance(figure(entry.scale)), verdict_text(entry)});
    }
  };
  add_rows("layer", verification.layers);
  add_rows("output", verification.outputs);
  print_table(rows, out);
  for (const std::string& note : verification.notes) out << "note: " << note << '\n';
  if (verification.passed) {
    const std::optional<double> limit = verification.min_snr_db;
    const bool judges_all = std::ranges::all_of(verification.outputs, &OutputReport::judged);
    out << (judges_all ? "the outputs " : "apart from the states, the outputs ")
        << (limit ? fmt::format("keep an SNR of {:g} dB or more", *limit) : "agree") << " in ONNX Runtime over "
        << counted(verification.runs, verification.samples > 0 ? "sample" : "run") << '\n';
  }
}

void print_files(const Report& report, std::ostream& out) {
  for (const FileReport& file : report.files) {
    out << "wrote " << printable(file.path.string()) << " (" << bytes_text(file.bytes) << ")\n";
  }
}

}  // namespace scanify
