#pragma once

#include <functional>
#include <map>

#include "onnx_rewrite/batching/batch.hpp"
#include "src/import/steps/run.hpp"
#include "src/scan/scan.hpp"

namespace scanify::steps {

/// Writes the runs that are asked for. What does not depend on a state is computed for all steps at once, and the rest
/// goes into a Scan.
class RunWriter {
 public:
  /// `on_read` hears of each value of the graph that the new nodes read.
  RunWriter(const Runs& runs, Graph& graph, NodeFactory& f, std::function<void(const std::string&)> on_read)
      : runs_(runs), graph_(graph), f_(f), on_read_(std::move(on_read)) {}

  /// An expression, by its first name in the graph if it has one.
  Value value_of(ExpressionId id);
  /// An expression with one output, computed from its operands by a new node.
  Value written_anew(ExpressionId id);
  /// One output of a value of a recurrent run, in one step.
  Value pick(const Place& place, int64_t output);
  Value joined(const Join& join);

  /// By the number of each run that was written: its Scan, if it needs one.
  std::map<int, std::optional<Scan>> take_scans();

 private:
  /// For each value of the run, an entry has all its outputs.
  struct WrittenRun {
    std::vector<RowsList> all_steps;  // It is empty for a value of the Scan until something asks for it.
    std::vector<Values> in_body;
    std::map<int, size_t> states;  // The key is the value.
    std::optional<Scan> scan;
    Value count;
  };

  WrittenRun& written(int run);
  RowsList all_steps_of(int run, int value);
  RowsList read_steps(const StepValue& value, int64_t steps);
  Value read_parts(const Read& read, int64_t steps, const Sizes& shape);
  RowsList delayed(const StepValue& value, const RowsList& all_steps, const Batch& batch);
  RowsList for_all_steps(const Run& run, const StepValue& value, const WrittenRun& so_far);
  Values scan_over(const StepValue& value, const RowsList& all_steps, const Batch& batch, Scan& scan,
                   NodeFactory& body);
  void write_scan(const Run& run, WrittenRun& result);
  Values write(const Expression& like, const std::vector<Values>& operands, NodeFactory& f) const;
  std::vector<Fact> facts_of(const StepValue& value);

  const Runs& runs_;
  Graph& graph_;
  NodeFactory& f_;
  std::function<void(const std::string&)> on_read_;
  std::map<int, WrittenRun> written_;
  std::map<ExpressionIds, RowsList> by_expressions_;  // Two runs may need the same, as of one projection.
};

}  // namespace scanify::steps
