#pragma once

#include <algorithm>
#include <deque>

#include "onnx_rewrite/passes/inline_functions.hpp"
#include "scanify/report.hpp"
#include "src/import/recurrence.hpp"
#include "src/report/warnings.hpp"

namespace scanify {

inline constexpr std::string_view kKeptByName = "--keep names it";

/// The report and --keep use this word in the place of an operator, for steps that an exporter has unrolled.
inline constexpr std::string_view kUnrolledSteps = "Steps";

/// A layer, a Loop, a Scan or a run of unrolled steps of the model, and what has been decided for it.
struct Recurrence {
  size_t id = 0;

  // Where it came from.
  std::string op_type;
  std::string label;
  std::string label_in_function;  // It differs from `label` if the node was inlined.
  std::string location;
  bool has_nodes = false;  // Whether a node was tagged with its id. One in a function is not.
  bool is_kept = false;    // Whether --keep names it.

  // What it is.
  std::string direction;
  std::optional<int64_t> input_size;
  std::optional<int64_t> hidden_size;
  std::vector<std::string> attributes;
  std::optional<bool> has_constant_weights;
  std::optional<int64_t> unrolled_steps;
  /// This is its number of steps, if value_info is right. A wrong one makes the unrolled model fail loudly, which does
  /// not hold for any other declared size.
  std::optional<int64_t> declared_length;
  bool has_faster_kernel = false;  // Whether the default runtime runs the layer faster than a Scan.

  // What has been decided.
  Outcome outcome = Outcome::kept;
  std::string reason;
  bool needs_loops_flag = false;
  bool is_rewritten = false;
  NameSet carried_states;
  bool is_quantized = false;
  std::optional<double> calibration_gain_db;
  NameSet dequantized_weights;  // These are the values that --quantize has put behind a DequantizeLinear.
  bool is_hoisted = false;      // Some of its work has left its loop.
  bool has_new_layers = false;
  std::string native_op;  // It is set if all of it became that operator.
  bool is_merged = false;
  bool has_direction_attributes = false;  // On its Scan in the result.

  bool is_a_run_of_steps() const { return op_type == kUnrolledSteps; }
  /// Whether one of a flag's names is its operator or its label.
  bool is_named_in(const std::vector<std::string>& names) const;
  void describe(const Layer& layer, Scope& scope);
  /// Describes a Loop, or a Scan that the model had. Its sizes are those of the last axis.
  void describe(const Scan& scan, Scope& outer);
};

/// The recurrences of a model, from the time that it is prepared until the report is made. Each node that stands for
/// one is tagged with its id, so the table follows it through renaming, inlining, copying and merging.
class RecurrenceTable {
 public:
  /// Adds a row that has the node's operator and label. `kept` are the names that --keep gives.
  Recurrence& add(const NodeProto& node, const std::vector<std::string>& kept, const Inlined& inlined = {});
  /// Gives a row to each recurrence that has none yet, inner ones first. It leaves out Scans unless `lists_scans`.
  void list(Editor& editor, bool lists_scans, const std::vector<std::string>& kept, const Inlined& inlined = {});
  void list_functions(const ModelProto& model, bool lists_scans, const std::vector<std::string>& kept);

  /// The row that a layer, a Loop or a Scan stands for. It is null if it has none.
  Recurrence* find(const NodeProto& node);
  /// Every row that the node is a part of.
  std::vector<Recurrence*> owners(const NodeProto& node);
  /// Whether the node is a layer that was made of a Loop or a Scan.
  bool is_new_layer(const NodeProto& node);

  /// Tags the nodes that stand for the recurrence from now on.
  static void assign(Patch& patch, Recurrence& recurrence);
  /// Marks the recurrences of which no node is left, and withdraws their warnings.
  void mark_removed(const Nodes& nodes, Warnings& warnings);
  /// Fails on a name that is no operator and matches no row, since it is most likely misspelled.
  void require_all_found(std::string_view flag, const std::vector<std::string>& names) const;

  template <class Test>
  bool any(Test holds) const {
    return std::ranges::any_of(rows, holds);
  }

  std::deque<Recurrence> rows;  // A row's index is its id.
};

}  // namespace scanify
