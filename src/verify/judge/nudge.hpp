#pragma once

#include "src/runtime/session.hpp"
#include "src/verify/judge/difference.hpp"

namespace scanify {

/// Tells rounding noise from a fault, by running the original again on nudged inputs: ones that are changed by about a
/// rounding error. No conversion can agree with it more closely than it then agrees with itself.
class NudgedRuns {
 public:
  /// `nudge` is the relative size of that move. With 0, nothing is excused.
  NudgedRuns(Session& original, const NamedTensors& feeds, double nudge)
      : original_(original), feeds_(feeds), nudge_(nudge) {}

  /// Judges the original's output of this name. It runs the original again only if the values differ.
  Difference judge(const std::string& name, const List& expected, const List& actual, const Allowance& allowance);

 private:
  std::vector<NamedLists> run() const;

  Session& original_;
  const NamedTensors& feeds_;
  double nudge_;
  std::optional<std::vector<NamedLists>> runs_;
};

/// The note on a value with unjudged elements.
std::string unjudged_note(const std::string& subject, int64_t unjudged, int64_t elements);

}  // namespace scanify
