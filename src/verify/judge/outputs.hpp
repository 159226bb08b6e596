#pragma once

#include "src/verify/judge/layers.hpp"
#include "src/verify/judge/nudge.hpp"

namespace scanify {

/// What the comparison of one output found.
struct Judgement {
  OutputReport report;
  bool has_finite_values = false;
  bool is_conclusive = true;     // Whether it changes with the inputs, and all its elements could be judged.
  bool is_all_unjudged = false;  // Whether none of its elements could be judged.
  std::string failure;
  std::vector<std::string> notes;
};

/// Compares the second model's outputs with the original's, run by run.
class OutputJudge {
 public:
  /// Unless it `judges_elements`, it only measures the numbers, and fails an output on its type or its shape.
  OutputJudge(const GraphProto& original, Trials& trials, LayerJudge& layers, bool judges_elements);

  void add(const Run& run);
  Judgement judgement(const std::string& name) const;
  /// The smallest --tolerance that all outputs pass.
  double least_tolerance() const;

 private:
  struct Record {
    Tally tally;
    bool holds_texts = false;
    int64_t from_layers = 0;  // The elements that are past the limit only through the layers' rounding.
    std::string failure;
    std::vector<std::string> notes;
  };

  bool comes_from_layers(const std::string& name, const Run& run, const Allowance& allowance);
  /// Takes out of `found` what the rounding of the layers or of the inputs explains.
  void excuse_rounding(const std::string& name, const Run& run, const Allowance& allowance, NudgedRuns& nudged,
                       Difference& found);

  Trials& trials_;
  LayerJudge& layers_;
  bool judges_elements_;
  std::map<std::string, Record> records_;
  std::optional<NamedLists> with_layers_replaced_;  // They are computed for this run once an output needs them.
};

}  // namespace scanify
