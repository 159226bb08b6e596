// What a Scan's step computes, as algebra. How it cuts, joins and orders its values leaves no trace in that.
#pragma once

#include <deque>
#include <variant>

#include "onnx_rewrite/analysis/part.hpp"
#include "src/emit/native/polynomial.hpp"
#include "src/import/layer/activation.hpp"
#include "src/scan/body.hpp"

namespace scanify::native {

/// The directions of a `Part`. The last is the one that a product sums along.
enum Direction : uint8_t { kTime, kBatch, kColumns, kInner };

// What a variable can stand for.

/// A state before the step.
struct OldState {
  Part part;
  bool operator==(const OldState&) const = default;
};

/// A value of the graph around the Scan. If it runs in time, then in the order of the Scan's steps.
struct Outer {
  Part part;
  bool operator==(const Outer&) const = default;
};

/// Rows times a matrix of the graph around the Scan, which is the same for all steps and all rows.
struct Weighted {
  Polynomial rows;
  Part matrix;
  int64_t width = 0;  // This is the width of the rows.
  bool operator==(const Weighted&) const = default;
};

struct Clipped {
  Polynomial sum;
  float limit = 0;
  bool operator==(const Clipped&) const = default;
};

struct Activated {
  Polynomial sum;
  Activation activation;
  std::optional<float> clip;
  bool operator==(const Activated&) const = default;
};

/// Anything else that the body computes.
struct Foreign {
  Part part;
  bool operator==(const Foreign&) const = default;
};

class Formulas {
 public:
  using Meaning = std::variant<OldState, Outer, Weighted, Clipped, Activated, Foreign>;

  Formulas(Scan& scan, NodeFactory& outer);

  Scope& scope() { return body_; }
  /// Gives the formula of a value that the body has. It follows sums and products of the inputs out of the Scan.
  Polynomial of(const Part& part);
  /// It is null if the variable stands for something else.
  template <class Kind>
  const Kind* as(Variable variable) const {
    return std::get_if<Kind>(&meanings_[variable.id]);
  }
  /// The same for a polynomial that is just one variable.
  template <class Kind>
  const Kind* as(const Polynomial& polynomial) const {
    const std::set<Variable> variables = polynomial.variables();
    return variables.size() == 1 && polynomial == *variables.begin() ? as<Kind>(*variables.begin()) : nullptr;
  }
  /// The first node of the body that could not be put as algebra, if any.
  const NodeProto* first_foreign_node();
  /// Whether an input is added to what an activation gets, with no product by weights.
  bool activates_a_bare_input() const;

 private:
  using Result = std::optional<Polynomial>;

  Variable variable(const Meaning& meaning, bool is_zero_or_one = false);
  std::optional<Part> out_of_the_body(const Part& part);
  Polynomial work_out(const Part& part);
  Result computed(const NodeProto& node, const Part& part);
  Result number_in(const std::string& name);
  Result operand(const NodeProto& node, int index, const Part& result);
  Result arithmetic(const NodeProto& node, const Part& part);
  Result choice(const NodeProto& node, const Part& part);
  Result converted(const NodeProto& node, const Part& part);
  Result activated(const NodeProto& node, const Part& part);
  double bound(const NodeProto& node, int index, const char* attribute);
  Result clipped_by_min_and_max(const NodeProto& node, const Part& part);
  Result clipped(const Result& sum, double low, double high);
  Result product(const NodeProto& node, const std::string& left_name, const Part& part);
  Result product_of_flattened_rows(const NodeProto& reshape, const Part& part);
  Result weighted(Part rows, const Part& matrix, int64_t width);
  Result weighted_chunks(const NodeProto& concat, const Part& rows, const Part& matrix, int64_t width);

  const Scan& scan_;
  Body body_;
  NameSet varying_;
  std::deque<Meaning> meanings_;
  std::map<Part, Polynomial> known_;
  int depth_ = 0;
};

}  // namespace scanify::native
