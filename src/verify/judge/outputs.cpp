#include "src/verify/judge/outputs.hpp"

#include <algorithm>

#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace scanify {
namespace {

/// A quarter of the classes may flip and, since a run may hold only a few, this many more: in one run, and in all.
constexpr int64_t kSpareFlipsInOneRun = 2;
constexpr int64_t kSpareFlips = 6;

/// Rounding in the layers is no excuse for a model that is of no use any more. A few classes may flip, and a number
/// must stay within the tolerance of its own size.
bool is_still_usable(const List& wanted, const List& got, const Allowance& allowance) {
  const Difference found = difference(wanted, got, {.tolerance = allowance.tolerance});
  return found.past_the_limit <= (found.has_fractions ? 0 : kSpareFlipsInOneRun + (found.elements / 4));
}

/// Texts are compared by numbers that stand for them, whose sizes mean nothing to the user.
void restate_for_texts(Difference& found) {
  if (found.is_in_values()) {
    found.mismatch = fmt::format("has another text in {} of {}", found.unequal, counted(found.elements, "element"));
  }
  found.absolute = found.relative = found.scale = found.unequal > 0 ? 1 : 0;
}

}  // namespace

OutputJudge::OutputJudge(const GraphProto& original, Trials& trials, LayerJudge& layers, bool judges_elements)
    : trials_(trials), layers_(layers), judges_elements_(judges_elements) {
  for (const ValueInfoProto& output : original.output()) {
    const Fact fact = declared_fact(output);
    records_[output.name()].holds_texts = (fact.item ? fact.item->type : fact.type) == Type::string;
  }
}

/// Whether the original gives the second model's output, once it is given the outputs of the second model's layers.
bool OutputJudge::comes_from_layers(const std::string& name, const Run& run, const Allowance& allowance) {
  if (!with_layers_replaced_) with_layers_replaced_ = layers_.outputs_with_layers_replaced(run.feeds);
  const auto replayed = with_layers_replaced_->find(name);
  if (replayed == with_layers_replaced_->end()) return false;
  const Allowance strict = trials_.variations().arithmetic().allowance_without_8_bit_error(
      element_type(replayed->second), allowance.variation);
  return difference(replayed->second, run.got.at(name), strict).mismatch.empty();
}

void OutputJudge::excuse_rounding(const std::string& name, const Run& run, const Allowance& allowance,
                                  NudgedRuns& nudged, Difference& found) {
  Record& record = records_.at(name);
  if (is_still_usable(run.wanted.at(name), run.got.at(name), allowance) && comes_from_layers(name, run, allowance)) {
    record.from_layers += found.past_the_limit;
    found.mismatch.clear();
  } else if (!record.holds_texts) {  // Texts have no distance that a nudge could explain.
    found = nudged.judge(name, run.wanted.at(name), run.got.at(name), allowance);
  }
}

void OutputJudge::add(const Run& run) {
  with_layers_replaced_.reset();
  NudgedRuns nudged(trials_.original(), run.feeds, trials_.variations().nudge());
  for (auto& [name, record] : records_) {
    if (!run.wanted.contains(name)) continue;
    const List& wanted = run.wanted.at(name);
    const Allowance allowed = record.holds_texts ? Allowance() : trials_.variations().allowance(name);
    Difference found = run.got.contains(name) ? difference(wanted, run.got.at(name), allowed)
                                              : Difference{.has_finite_values = true, .mismatch = "holds no numbers"};
    if (found.is_in_values() && !judges_elements_) found.mismatch.clear();
    if (found.is_in_values() && record.failure.empty()) excuse_rounding(name, run, allowed, nudged, found);
    if (record.holds_texts) restate_for_texts(found);
    if (record.failure.empty() && !found.mismatch.empty()) {
      record.failure = fmt::format("output {} {}, on {}", quote(name), found.mismatch, run.label);
      if (!std::ranges::all_of(wanted, all_finite)) {
        record.notes.emplace_back("the original gives NaN or infinity on these inputs; --input gives it others");
      }
    }
    record.tally.add(found, allowed, run.sample);
  }
}

double OutputJudge::least_tolerance() const {
  double least = 0;
  for (const auto& [name, record] : records_) least = std::max(least, record.tally.total().least_tolerance);
  return least;
}

Judgement OutputJudge::judgement(const std::string& name) const {
  const Record& record = records_.at(name);
  const Difference& total = record.tally.total();
  const std::string subject = "output " + quote(name);
  Judgement result{.report = record.tally.report(name),
                   .has_finite_values = total.has_finite_values,
                   .failure = record.failure,
                   .notes = record.notes};
  if (result.failure.empty() && !total.has_fractions && record.from_layers > kSpareFlips + (total.elements / 4)) {
    result.report.mismatch = fmt::format("differs in {} of {}", total.unequal, counted(total.elements, "element"));
    result.failure = subject + " " + result.report.mismatch;
  }
  if (!result.has_finite_values || !result.failure.empty()) return result;

  if (record.from_layers > 0) {
    result.notes.push_back(
        fmt::format("{} is past the tolerance in {} of {}, through the layers' rounding alone: given their outputs, "
                    "the original gives the same",
                    subject, record.from_layers, counted(total.elements, "element")));
  }
  if (std::isinf(total.absolute) && std::isfinite(total.noise)) {
    result.notes.push_back(subject + " differs where the original has NaN or infinity, which the SNR leaves out");
  }
  // A large offset, such as that of a probability which stays near a half, flatters the SNR.
  const long double typical_noise = std::sqrt(total.noise / std::max<int64_t>(total.elements, 1));
  if (!judges_elements_ && total.has_fractions && typical_noise > trials_.variations().allowance(name).variation / 10) {
    result.notes.push_back(subject + " has noise of more than a tenth of how far the samples move it");
  }
  if (total.unjudged > 0) result.notes.push_back(unjudged_note(subject, total.unjudged, total.elements));
  const bool has_moved = trials_.variations().moves(name);
  if (!has_moved) {
    result.notes.push_back(subject + " never moved when the inputs changed, so its agreement proves little");
  }
  result.is_conclusive = has_moved && total.unjudged == 0;
  result.is_all_unjudged = total.unjudged == total.elements;
  return result;
}

}  // namespace scanify
