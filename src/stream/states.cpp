#include "src/stream/states.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/repeats.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/target/safe_operators.hpp"

namespace scanify::stream {

Value signed_infinity(const Value& mask, Type type, NodeFactory& f) {
  return (mask - (f.number(type, 1) - mask)) * f.number(type, kInfinity);
}

States::States(NodeFactory& f, Lengths& lengths, const OwnStates& own, Sizes input_sizes)
    : f_(f), lengths_(lengths), own_(own), input_sizes_(std::move(input_sizes)) {}

std::optional<Sizes> States::shape_in_input_dims(const Sizes& shape) const {
  const auto has_a_name = [&](const Size& symbol) { return std::ranges::count(input_sizes_, symbol) > 0; };
  Sizes factors;
  for (const Size& size : shape) {
    const std::vector<Size::Term> terms = size.terms();
    if (terms.size() != 1 || size.denominator() != 1 || !std::ranges::all_of(terms[0].symbols, has_a_name)) {
      return std::nullopt;
    }
    factors.insert(factors.end(), terms[0].symbols.begin(), terms[0].symbols.end());
    if (terms[0].coefficient != 1 || terms[0].symbols.empty()) factors.emplace_back(terms[0].coefficient);
  }
  return factors;
}

Value States::started() {
  if (started_) return started_;
  // A float, since some runtimes take no other input.
  const Carried flag = carry("", "started", {Type::float32, Sizes{1}});
  keep(flag, f_.op("Max", {flag.before, f_.number(Type::float32, 1)}));
  return started_ = flag.before;
}

Value States::select_start_on_first_call(const Value& state, const Value& start, bool has_its_shape) {
  const Fact fact = f_.fact(state);
  const Value flag = fact.rank() == 0 ? f_.squeeze(started(), 0) : started();
  const auto number = [&](double value) { return f_.number(Type::float32, value); };
  if (fact.type == Type::float32) {
    // Accelerators lack Where. The state is zeros while the flag is 0. No product here is of 0 and an infinity.
    const std::optional<Tensor> constant = repeated_constant(f_.name_of(start), f_.scope());
    if (constant && all_finite(*constant)) return state + ((number(1) - flag) * start);
    if (has_its_shape && constant && std::ranges::count(to_reals(*constant), -kInfinity) == constant->size()) {
      return f_.op("Min", {state, signed_infinity(flag, Type::float32, f_)});
    }
  }
  return for_onnxruntime::where(f_.op("Greater", {flag, number(0)}), state, start, f_);
}

States::Carried States::carry(const std::string& owner, const std::string& name, const Fact& fact, const Value& start) {
  if (!is_computable(fact.type) || !fact.shape) {
    fail("its state {} would not be a tensor of numbers with a known rank", printable(name));
  }
  const Sizes& shape = *fact.shape;
  const std::optional<Sizes> told = shape_in_input_dims(shape);
  const Fact outer{fact.type, told.value_or(shape)};
  const bool is_regrouped = outer.shape != shape;
  const Carried carried{states_.size(), f_.promise(name, outer)};
  states_.push_back(
      {.owner = owner, .name = name, .fact = outer, .input = carried.before, .is_regrouped = is_regrouped});

  Value before = is_regrouped ? f_.op("Reshape", {carried.before, lengths_.measured(shape)}) : carried.before;
  if (!told || !is_zeros(f_.name_of(start), f_.scope())) {
    // For a size that the caller cannot tell, the first call takes 1, and broadcasts it.
    before = select_start_on_first_call(
        before, told ? start : lengths_.expanded(start ? start : f_.number(fact.type, 0), shape), told.has_value());
  }
  f_.scope().remember(before.name, {fact.type, shape});
  return {carried.index, before};
}

void States::keep(const Carried& carried, const Value& after) {
  State& state = states_[carried.index];
  state.output = state.is_regrouped ? f_.op("Reshape", {after, lengths_.measured(state.fact.shape.value_or(Sizes()))})
                                    : f_.op("Identity", {after});
}

Value States::cut(const Value& steps, int64_t axis, int64_t before, Span span) {
  if (span == Span{.before = before}) return steps;
  return f_.slice(steps, axis, before - span.before, span.dropped > 0 ? -span.dropped : kToTheEnd);
}

Value States::with_history(const Label& label, const Sequence& sequence, Span span) {
  if (span.before <= 0) return cut(f_.value(sequence.chunk), sequence.axis, 0, span);
  Sequence source = sequence;
  if (is_zeros(source.prefix, f_.scope())) source.prefix.clear();
  const auto [place, is_new] =
      history_by_chunk_and_prefix_.try_emplace({source.chunk, source.prefix}, histories_.size());
  if (is_new) histories_.push_back({label, source});

  const Fact fact{f_.scope().fact(source.chunk).type,
                  lengths_.shape_with(source, lengths_.chunk_steps(source) + (span.before - span.dropped))};
  if (!is_computable(fact.type)) fail("it would need a history of type {}", name_of(fact.type));
  Value& reader = histories_[place->second].readers[span];
  if (!reader) reader = f_.promise("with_history", fact);
  return reader;
}

Value States::end_of_prefix(const Sequence& sequence, int64_t steps) {
  if (sequence.prefix.empty()) return {};
  const Value prefix = f_.folded(sequence.prefix);
  if (steps <= sequence.lead) return f_.slice(prefix, sequence.axis, -steps, kToTheEnd);
  const Value zero = f_.number(f_.scope().fact(sequence.chunk).type, 0);
  return f_.concat({lengths_.expanded(zero, lengths_.shape_with(sequence, steps - sequence.lead)), prefix},
                   sequence.axis);
}

void States::build(const History& history) {
  const Sequence& sequence = history.sequence;
  const int64_t longest = history.steps();
  const Fact fact{f_.scope().fact(sequence.chunk).type, lengths_.shape_with(sequence, longest)};
  const Value start = end_of_prefix(sequence, longest);
  Value joined;
  if (own_.is_continued(sequence.prefix)) {
    joined = f_.concat({start, f_.value(sequence.chunk)}, sequence.axis);
  } else {
    const Carried carried = carry(history.label.owner, history.label.name, fact, start);
    joined = f_.concat({carried.before, f_.value(sequence.chunk)}, sequence.axis);
    keep(carried, f_.slice(joined, sequence.axis, -longest, kToTheEnd));
  }
  // A mask belongs to no node, and only follows the delays of the others.
  if (!history.label.owner.empty()) count_history(longest, sequence.rate);
  for (const auto& [span, reader] : history.readers) {
    f_.add(make_node("Identity", {cut(joined, sequence.axis, longest, span).name}, reader.name));
  }
}

const std::vector<States::State>& States::finish() {
  for (const History& history : histories_) build(history);
  return states_;
}

}  // namespace scanify::stream
