// Finds the recurrences among the expressions, and then the work that is done for each step before the steps are
// joined.

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "src/import/steps/search.hpp"

namespace scanify::steps {
namespace {

/// A value's copy in the step before is looked for among this many earlier expressions that resemble it.
constexpr size_t kMostCandidates = 8;
/// The search may fail at this many comparisons for each expression. That keeps it linear, and a run that is passed
/// over for lack of them is found at a later step.
constexpr int64_t kComparisonsPerExpression = 32;
constexpr int64_t kFreeComparisons = 100'000;

/// A hash of the last few computations before each expression. It leaves out where a part starts, so that it is the
/// same in each step.
std::vector<size_t> resemblances(const Expressions& expressions) {
  constexpr int kDepth = 3;
  std::vector<size_t> hashes(expressions.graph_size());
  for (int depth = 0; depth < kDepth; ++depth) {
    for (ExpressionId id = expressions.graph_size() - 1; id >= 0; --id) {
      const Expression& each = expressions[id];
      size_t hash = each.operands.empty() ? ~static_cast<size_t>(id) : each.computation.number;
      if (each.is(Computation::Kind::part)) hash = each.computation.count;
      for (const ExpressionId operand : each.operands) hash = (hash * 1'000'003) + (operand < 0 ? 0 : hashes[operand]);
      hashes[id] = hash;
    }
  }
  return hashes;
}

/// Adds the steps that the graph has after the pattern's own, as long as `goes_on` holds for them.
void extend(Pattern& pattern, const Runs& runs, const std::function<bool(int64_t, const ExpressionIds&)>& goes_on) {
  for (int64_t step = 1; step < runs.expressions.graph_size(); ++step) {
    const ExpressionIds now = next_step_in_graph(pattern, step, runs);
    if (!goes_on(step, now)) return;
    for (size_t at = 0; at < now.size(); ++at) pattern.known[at].push_back(now[at]);
  }
}

class RunFinder {
 public:
  RunFinder(Expressions& expressions, bool covers_first_step)
      : runs{expressions}, expressions_(expressions), covers_first_step_(covers_first_step) {}

  /// Going from the first expression on, a layer is found before one that reads it, also if the two take turns.
  void find_recurrences() {
    const std::vector<size_t> hashes = resemblances(expressions_);
    std::unordered_map<size_t, ExpressionIds> alike;
    for (ExpressionId id = 0; id < expressions_.graph_size(); ++id) {
      if (!expressions_[id].operands.empty()) alike[hashes[id]].push_back(id);
    }
    for (ExpressionId id = 0; id < expressions_.graph_size(); ++id) {
      work_ -= kComparisonsPerExpression;
      const auto group = alike.find(hashes[id]);
      if (group == alike.end() || group->second.size() < 3 || runs.places.contains(id)) continue;
      auto earlier = std::ranges::lower_bound(group->second, id);
      for (size_t tried = 0; tried < kMostCandidates && earlier != group->second.begin() && may_search(); ++tried) {
        if (add_recurrence(id, *--earlier)) break;
      }
    }
  }

  void find_joins() {
    for (ExpressionId id = expressions_.graph_size() - 1; id >= 0; --id) {
      work_ -= kComparisonsPerExpression;
      if (inner_joins_.contains(id) || runs.places.contains(id) || !expressions_[id].fact.shape) continue;
      if (expressions_[id].is_op("Concat")) {
        add_concatenation(id);
      } else if (const std::optional<Overwrite> last = expressions_.as_overwrite(id)) {
        add_overwrites(id, last->axis);
      }
    }
  }

  Runs runs;

 private:
  bool may_search() const { return work_ < kFreeComparisons; }

  bool add_recurrence(ExpressionId later, ExpressionId earlier) {
    std::optional<Pattern> pattern = compare_steps(later, earlier, runs, work_);
    if (!pattern) return false;
    const std::vector<bool> is_on_cycle = on_cycle_of_last(pattern->values);
    if (!is_on_cycle.back()) return false;
    extend(*pattern, runs, [&](int64_t /*step*/, const ExpressionIds& now) {
      return std::ranges::any_of(first_numbers(std::ssize(now)),
                                 [&](int64_t at) { return is_on_cycle[at] && now[at] != kNoExpression; });
    });
    const auto run_of = [&](const std::optional<Cut>& cut) { return cut ? follow(*cut, runs) : std::nullopt; };
    std::optional<Run> run = run_of(latest_cut(*pattern));
    if (covers_first_step_ && !(run && reads_from_the_start(*run))) {
      std::optional<Run> other = run_of(earliest_cut(*pattern, runs));
      if (other && (!run || other->steps > run->steps)) run = std::move(other);
    }
    if (run && run->steps >= kFewestSteps - 1) add_dropped_step(*run, runs);
    if (run && run->steps >= kFewestSteps) add_with_places(*std::move(run));
    // A run that was found but cannot replace this expression would be found again and again.
    if (!runs.places.contains(later)) work_ += std::ssize(pattern->values) * std::ssize(pattern->known[0]);
    return runs.places.contains(later);
  }

  bool reads_from_the_start(const Run& run) const {
    return std::ranges::any_of(
        run.values, [&](const StepValue& value) { return value.read && !runs.contains(value.read->at(-1)); });
  }

  /// The largest id among the nodes of the graph that an expression stands for or is made from.
  ExpressionId newest_node(ExpressionId id) const {
    if (id == kNoExpression || expressions_[id].constant) return kNoExpression;
    if (expressions_.is_in_graph(id)) return id;
    ExpressionId newest = kNoExpression;
    for (const ExpressionId operand : expressions_[id].operands) newest = std::max(newest, newest_node(operand));
    return newest;
  }

  /// An expression with a larger id than all that the run needs is not needed by it, so replacing it makes no cycle.
  void add_with_places(Run run) {
    ExpressionId needed = kNoExpression;
    for (const StepValue& value : run.values) {
      needed = std::max(needed, newest_node(value.initial));
      for (const Operand& operand : value.operands) needed = std::max(needed, newest_node(operand.shared));
      if (!value.read) continue;
      const Read read = required(value.read);
      needed = std::max({needed, newest_node(read.padding),
                         read.source.is_a_run() ? newest_needed_[read.source.run] : newest_node(read.source.whole)});
    }
    const std::vector<bool> is_recurrent = recurrent_values(run.values);
    const size_t places_before = runs.places.size();
    for (int at = 0; at < std::ssize(run.values); ++at) {
      const Source source{.run = static_cast<int>(runs.all.size()), .value = at};
      for (int64_t step = 0; step < run.steps && is_recurrent[at] && !run.values[at].is_a_copy; ++step) {
        const ExpressionId id = run.values[at].in_steps[step];
        const bool is_replaceable = id > needed && expressions_.is_in_graph(id) && !expressions_[id].constant;
        if (is_replaceable) runs.places.emplace(id, Place{source, step});
      }
    }
    if (runs.places.size() == places_before) return;
    newest_needed_.push_back(needed);
    runs.all.push_back(std::move(run));
  }

  /// A Concat that grows by one piece in each step counts as one.
  void add_concatenation(ExpressionId whole) {
    const auto axis_of = [&](ExpressionId id) {
      const int64_t axis = int_attribute(*expressions_[id].computation.node, "axis", 0);
      return axis < 0 ? axis + expressions_[id].fact.rank() : axis;
    };
    const int64_t axis = axis_of(whole);
    ExpressionIds pieces;
    for (ExpressionIds pending{whole}; !pending.empty();) {
      const ExpressionId id = pending.back();
      pending.pop_back();
      if (id == kNoExpression) return;
      const Expression& each = expressions_[id];
      const bool grows = each.is_op("Concat") && axis_of(id) == axis && each.operands.size() == 2 &&
                         !runs.places.contains(id) && !inner_joins_.contains(id);
      if (id == whole || grows) {
        inner_joins_.insert(id);
        pending.insert(pending.end(), each.operands.rbegin(), each.operands.rend());
      } else if (each.fact.dim(axis) != 0) {
        pieces.push_back(id);
      }
    }
    if (0 <= axis && axis < expressions_[whole].fact.rank()) add_join(whole, axis, pieces);
  }

  void add_overwrites(ExpressionId whole, int64_t axis) {
    std::map<int64_t, ExpressionId> written;
    ExpressionId data = whole;
    for (auto last = expressions_.as_overwrite(data); last && last->axis == axis && inner_joins_.insert(data).second;
         last = expressions_.as_overwrite(data)) {
      written.emplace(last->place, last->update);
      data = last->data;
    }
    if (std::ssize(written) < kFewestSteps) return;
    written.emplace(expressions_[whole].fact.dim(axis).number(), kNoExpression);
    ExpressionIds pieces;
    for (int64_t next = 0; const auto& [place, update] : written) {
      if (place > next) pieces.push_back(expressions_.part(data, axis, next, place - next));
      if (update != kNoExpression) pieces.push_back(update);
      next = place + 1;
    }
    add_join(whole, axis, pieces);
  }

  void add_join(ExpressionId whole, int64_t axis, std::span<const ExpressionId> pieces) {
    Join join{axis};
    size_t done = 0;
    for (size_t at = 1; at < pieces.size() && pieces.size() - done >= kFewestSteps && may_search(); ++at) {
      const std::optional<std::pair<size_t, int>> found = add_run_among(pieces.subspan(done), at - done);
      if (!found) continue;
      for (const ExpressionId single : pieces.subspan(done, found->first)) join.pieces.push_back({single});
      join.pieces.push_back({.run = static_cast<int>(runs.all.size()) - 1, .value = found->second});
      at = done += found->first + runs.all.back().steps;
    }
    if (done == 0) return;
    for (const ExpressionId single : pieces.subspan(done)) join.pieces.push_back({single});
    runs.joins.emplace(whole, std::move(join));
  }

  /// Adds the run that has the piece at `seed` and the one before it. Returns where it starts among the pieces, and
  /// which of its values they are.
  std::optional<std::pair<size_t, int>> add_run_among(std::span<const ExpressionId> pieces, size_t seed) {
    std::optional<Pattern> pattern = compare_steps(pieces[seed], pieces[seed - 1], runs, work_);
    if (!pattern || std::ranges::count(recurrent_values(pattern->values), true) > 0) return std::nullopt;
    size_t last = seed;
    extend(*pattern, runs, [&](int64_t /*step*/, const ExpressionIds& now) {
      if (last + 1 >= pieces.size() || now.back() != pieces[last + 1]) return false;
      ++last;
      return true;
    });
    const std::optional<Cut> cut = cut_at_last_value(*pattern);
    if (!cut || cut->steps_after > 0) return std::nullopt;
    const int result = static_cast<int>(std::ranges::find(cut->now, pieces[last]) - cut->now.begin());
    std::optional<Run> run = follow(*cut, runs, result, pieces.first(last));
    work_ += std::ssize(pattern->values);
    if (!run || run->steps < kFewestSteps) return std::nullopt;
    const size_t first = last + 1 - run->steps;
    if (!std::ranges::equal(run->values[result].in_steps, pieces.subspan(first, run->steps))) return std::nullopt;
    runs.all.push_back(*std::move(run));
    return std::pair(first, result);
  }

  Expressions& expressions_;
  bool covers_first_step_;
  int64_t work_ = 0;
  ExpressionIds newest_needed_;  // Each recurrent run has an entry.
  std::unordered_set<ExpressionId> inner_joins_;
};

}  // namespace

Runs find_runs(Expressions& expressions, bool covers_first_step) {
  RunFinder finder(expressions, covers_first_step);
  finder.find_recurrences();
  finder.find_joins();
  return std::move(finder.runs);
}

}  // namespace scanify::steps
