#include "src/import/steps/run_writer.hpp"

#include <algorithm>
#include <limits>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/scan/body.hpp"

namespace scanify::steps {
namespace {

const RowLayout kStepsFirst = RowLayout::own_axis(0);

Sizes with_steps(int64_t steps, Sizes shape) {
  shape.insert(shape.begin(), steps);
  return shape;
}

Sizes without_axis(Sizes shape, int64_t axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

/// Takes `count` places along the axis. If that is all of them, the result has no constant that holds the length.
Value stretch_of(const Value& whole, int64_t axis, int64_t first, int64_t count, int64_t size, NodeFactory& f) {
  if (first + count < size) return f.slice(whole, axis, first, first + count);
  return first > 0 ? f.slice(whole, axis, first, std::numeric_limits<int32_t>::max()) : whole;
}

/// The indices that a Gather takes the steps with, as [steps, width] or [steps].
Tensor indices_of(const Read& read, int64_t steps, bool has_width) {
  Ints indices;
  for (int64_t step = 0; step < steps; ++step) {
    for (int64_t at = 0; at < read.source.width; ++at) indices.push_back(read.at(step).index + at);
  }
  return int_tensor(indices, has_width ? Shape{steps, read.source.width} : Shape{steps});
}

}  // namespace

std::vector<Fact> RunWriter::facts_of(const StepValue& value) {
  const Expression& example = runs_.expressions[value.example];
  if (!example.is(Computation::Kind::node) || example.computation.node->output_size() == 1) return {example.fact};
  std::vector<Fact> facts;
  for (const std::string& output : example.computation.node->output()) facts.push_back(graph_.fact(output));
  return facts;
}

Values RunWriter::write(const Expression& like, const std::vector<Values>& operands, NodeFactory& f) const {
  const Computation& computation = like.computation;
  if (like.is(Computation::Kind::output)) return {operands[0][computation.start]};
  Values inputs;
  for (const Values& operand : operands) inputs.push_back(operand[0]);
  if (like.is(Computation::Kind::node)) return f.copy(*computation.node, inputs);
  if (like.is(Computation::Kind::part)) {
    return {f.slice(inputs[0], computation.axis, computation.start, computation.start + computation.count)};
  }
  const Sizes from = required(runs_.expressions[like.operands[0]].fact.shape);
  return {f.with_unit_axes(inputs[0], from, required(like.fact.shape))};
}

Value RunWriter::value_of(ExpressionId id) {
  if (id == kNoExpression) return {};
  const Expression& expression = runs_.expressions[id];
  // A body needs small constants of its own, since runtimes infer its shapes from no others.
  if (expression.constant && (expression.name.empty() || expression.constant->rank() <= 1)) {
    return expression.name.empty() ? f_.constant(*expression.constant, "constant")
                                   : Value{&f_, expression.name, expression.constant};
  }
  if (!expression.name.empty()) {
    on_read_(expression.name);
    return f_.value(expression.name);
  }
  if (expression.is(Computation::Kind::output)) {
    const NodeProto& node = *runs_.expressions[expression.operands[0]].computation.node;
    const std::string& name = node.output(static_cast<int>(expression.computation.start));
    on_read_(name);
    return f_.value(name);
  }
  return written_anew(id);
}

Value RunWriter::written_anew(ExpressionId id) {
  const Expression& expression = runs_.expressions[id];
  std::vector<Values> operands;
  for (const ExpressionId operand : expression.operands) operands.push_back({value_of(operand)});
  return write(expression, operands, f_)[0];
}

/// The steps of a read, along a new first axis.
Value RunWriter::read_parts(const Read& read, int64_t steps, const Sizes& shape) {
  const Source& source = read.source;
  const int64_t rank = std::ssize(shape);
  const int64_t size = runs_.expressions[source.whole].fact.dim(source.axis).number();
  Value whole = value_of(source.whole);
  if (read.stride == source.width) {
    whole = stretch_of(whole, source.axis, read.first, steps * source.width, size, f_);
    if (source.width > 1) return Batch{f_}.stacked({whole, RowLayout::folded(source.axis), shape});
  } else {
    whole = f_.gather(whole, f_.constant(indices_of(read, steps, source.width > 1), "places"), source.axis);
    if (source.width > 1) return f_.move_axis(whole, rank + 1, source.axis, 0);
  }
  return f_.with_unit_axes(f_.move_axis(whole, rank, source.axis, 0),
                           with_steps(kFewestSteps, without_axis(shape, source.axis)), with_steps(kFewestSteps, shape));
}

RowsList RunWriter::read_steps(const StepValue& value, int64_t steps) {
  const Read given = required(value.read);
  const int64_t padded = given.padding != kNoExpression ? 1 : 0;
  const int64_t count = steps - padded;
  // A backward read that skips places keeps its own order. Turned round, it would seem to count from the start.
  const bool is_reversed = given.stride == -given.source.width;
  const Read read{given.source, given.at(is_reversed ? steps - 1 : padded).index,
                  is_reversed ? -given.stride : given.stride};
  RowsList all;
  if (read.source.is_a_run()) {
    all = all_steps_of(read.source.run, read.source.value);
  } else {
    const Sizes shape = required(runs_.expressions[value.example].fact.shape);
    all = {{read_parts(read, count, shape), kStepsFirst, shape}};
  }
  for (Rows& rows : all) {
    if (!rows.value) continue;
    if (read.source.is_a_run()) {
      const Value whole = Batch{f_, written(read.source.run).count}.stacked(rows);
      rows.layout = kStepsFirst;
      // A step that reads the one before leaves out the last. Joining first keeps a sequence of one step possible.
      const bool is_delayed = padded > 0 && given.stride == 1 && count + 1 == runs_.size_of(read.source);
      if (is_delayed) {
        rows.value = f_.slice(f_.concat({f_.unsqueeze(value_of(given.padding), {0}), whole}, 0), 0, 0, -1);
        continue;
      }
      rows.value = read.stride == 1 ? stretch_of(whole, 0, read.first, count, runs_.size_of(read.source), f_)
                                    : f_.gather(whole, f_.constant(indices_of(read, count, false), "places"), 0);
    }
    if (is_reversed) rows.value = f_.reverse(rows.value, 0);
    if (padded > 0) rows.value = f_.concat({f_.unsqueeze(value_of(given.padding), {0}), rows.value}, 0);
  }
  return all;
}

RowsList RunWriter::delayed(const StepValue& value, const RowsList& all_steps, const Batch& batch) {
  const Value joined = f_.concat({f_.unsqueeze(value_of(value.initial), {0}), batch.stacked(all_steps[0])}, 0);
  return {{f_.slice(joined, 0, 0, -1), kStepsFirst, all_steps[0].shape}};
}

/// It gives none if an operand is not there for all steps, or if the operator has no rule for that.
RowsList RunWriter::for_all_steps(const Run& run, const StepValue& value, const WrittenRun& so_far) {
  const auto is_missing = [&](const Operand& each) { return each.varies() && so_far.all_steps[each.value].empty(); };
  if (std::ranges::any_of(value.operands, is_missing)) return {};
  const Batch batch{f_, so_far.count};
  const Expression& like = runs_.expressions[value.example];
  RowsList operands;
  for (const Operand& operand : value.operands) {
    if (!operand.varies()) {
      operands.push_back({.value = value_of(operand.shared)});
      continue;
    }
    RowsList all = so_far.all_steps[operand.value];
    if (operand.delay > 0) all = delayed(run.values[operand.value], all, batch);
    operands.push_back(all[like.is(Computation::Kind::output) && !value.is_a_copy ? like.computation.start : 0]);
  }
  if (value.is_a_copy || like.is(Computation::Kind::output)) return operands;
  if (like.is(Computation::Kind::node)) {
    operands.resize(like.computation.node->input_size());
    const OrDeclined<RowsList> results = batch.apply({*like.computation.node, graph_}, operands);
    return results && std::ranges::none_of(*results, [](const Rows& rows) { return rows.value && rows.is_shared(); })
               ? *results
               : RowsList();
  }
  const Computation& part = like.computation;
  const Value whole = batch.stacked(operands[0]);
  const Sizes shape = required(like.fact.shape);
  return {{like.is(Computation::Kind::part)
               ? f_.slice(whole, part.axis + 1, part.start, part.start + part.count)
               : f_.with_unit_axes(whole, with_steps(run.steps, operands[0].shape), with_steps(run.steps, shape)),
           kStepsFirst, shape}};
}

/// Gives the Scan an input for each output of a value that is there for all steps.
Values RunWriter::scan_over(const StepValue& value, const RowsList& all_steps, const Batch& batch, Scan& scan,
                            NodeFactory& body) {
  Values steps;
  for (const Rows& rows : all_steps) {
    const Fact fact = facts_of(value)[steps.size()];
    const Value& step = steps.emplace_back(rows.value ? body.promise("input", fact) : Value());
    if (step) scan.inputs.push_back({f_.name_of(batch.stacked(rows)), step.name, fact});
  }
  return steps;
}

void RunWriter::write_scan(const Run& run, WrittenRun& result) {
  Scan& scan = result.scan.emplace(Scan{.steps = run.steps});
  NodeFactory body = f_.body();
  const Batch batch{f_, result.count};
  const std::vector<bool> is_state = read_by_next_step(run.values);
  for (int at = 0; at < std::ssize(run.values); ++at) {
    if (!is_state[at] || !result.all_steps[at].empty()) continue;
    const Fact fact = facts_of(run.values[at])[0];
    result.states[at] = scan.states.size();
    scan.states.push_back({.initial = f_.name_of(value_of(run.values[at].initial)),
                           .current = body.promise("state", fact).name,
                           .fact = fact});
  }

  std::map<std::pair<int, int64_t>, Values> inputs;  // The key is a value and a delay.
  const auto value_in_body = [&](const Operand& operand) -> Values {
    if (!operand.varies()) return {value_of(operand.shared)};
    const RowsList& outside = result.all_steps[operand.value];
    if (outside.empty() && operand.delay == 0) return result.in_body[operand.value];
    if (outside.empty()) return {body.value(scan.states[result.states.at(operand.value)].current)};
    const auto [input, is_new] = inputs.try_emplace({operand.value, operand.delay});
    if (!is_new) return input->second;
    const StepValue& value = run.values[operand.value];
    const RowsList all_steps = operand.delay > 0 ? delayed(value, outside, batch) : outside;
    return input->second = scan_over(value, all_steps, batch, scan, body);
  };
  for (size_t at = 0; at < run.values.size(); ++at) {
    const StepValue& value = run.values[at];
    if (!result.all_steps[at].empty()) continue;
    std::vector<Values> operands;
    for (const Operand& operand : value.operands) operands.push_back(value_in_body(operand));
    result.in_body[at] = value.is_a_copy ? operands[0] : write(runs_.expressions[value.example], operands, body);
  }
  for (const auto& [value, state] : result.states) scan.states[state].next = body.name_of(result.in_body[value][0]);
  if (scan.inputs.empty()) {
    const Fact number{Type::int64, Sizes()};
    scan.inputs.push_back({f_.name_of(f_.constant(int_list(first_numbers(run.steps)), "step_numbers")),
                           body.promise("step_number", number).name, number});
  }
  append_to_body(scan, body);
}

RunWriter::WrittenRun& RunWriter::written(int run_number) {
  if (const auto found = written_.find(run_number); found != written_.end()) return found->second;
  const Run& run = runs_.all[run_number];
  WrittenRun result{std::vector<RowsList>(run.values.size()), std::vector<Values>(run.values.size())};
  const auto once = [&](size_t at, const std::function<RowsList()>& make) {
    const auto known = by_expressions_.find(run.values[at].in_steps);
    result.all_steps[at] = known != by_expressions_.end() ? known->second : make();
    if (!result.all_steps[at].empty()) by_expressions_.emplace(run.values[at].in_steps, result.all_steps[at]);
    return !result.all_steps[at].empty();
  };
  for (size_t at = 0; at < run.values.size(); ++at) {
    if (!run.values[at].read) continue;
    once(at, [&] { return read_steps(run.values[at], run.steps); });
    // The number of steps is measured, so that it follows a length that is made dynamic later.
    const Rows& rows =
        *std::ranges::find_if(result.all_steps[at], [](const Rows& each) { return static_cast<bool>(each.value); });
    if (!result.count) result.count = f_.gather(f_.op("Shape", {rows.value}), f_.ints({0}), 0);
  }
  if (!result.count) result.count = f_.ints({run.steps});
  // A value may read one that comes after it, from the step before.
  for (bool has_more = true; std::exchange(has_more, false);) {
    for (size_t at = 0; at < run.values.size(); ++at) {
      if (result.all_steps[at].empty()) {
        has_more |= once(at, [&] { return for_all_steps(run, run.values[at], result); });
      }
    }
  }
  if (std::ranges::any_of(result.all_steps, &RowsList::empty)) write_scan(run, result);
  return written_[run_number] = std::move(result);
}

RowsList RunWriter::all_steps_of(int run, int value) {
  WrittenRun& result = written(run);
  RowsList& all = result.all_steps[value];
  if (!all.empty() || !result.scan) return all;
  Scan& scan = *result.scan;
  for (const Fact& fact : facts_of(runs_.all[run].values[value])) {
    const Value& step = result.in_body[value][all.size()];
    Rows& rows = all.emplace_back();
    if (!step) continue;
    Scan::ScannedTensor& output = scan.outputs.emplace_back(Scan::ScannedTensor{"", f_.name_of(step), fact});
    rows = {f_.promise("all_steps", scan.fact_of_all_steps(output)), kStepsFirst, required(fact.shape)};
    output.whole = rows.value.name;
  }
  return all;
}

Value RunWriter::pick(const Place& place, int64_t output) {
  WrittenRun& result = written(place.source.run);
  const int64_t steps = runs_.size_of(place.source);
  const auto state = result.states.find(place.source.value);
  if (place.index == steps - 1 && state != result.states.end() && result.scan) {
    Scan::State& last = result.scan->states[state->second];
    if (last.last.empty()) last.last = f_.promise("last", last.fact).name;
    return f_.value(last.last);
  }
  // The last steps count from the end, so that they stay the last at another length.
  const int64_t index = place.index >= steps - 2 && f_.opset() >= 11 ? place.index - steps : place.index;
  const Rows all = all_steps_of(place.source.run, place.source.value)[output];
  return f_.gather(Batch{f_, result.count}.stacked(all), f_.constant(int_tensor({index}, {}), "step"), 0);
}

Value RunWriter::joined(const Join& join) {
  Values pieces;
  for (const Join::Piece& piece : join.pieces) {
    if (piece.run < 0) {
      pieces.push_back(value_of(piece.single));
      continue;
    }
    const Rows rows = all_steps_of(piece.run, piece.value)[0];
    const Batch batch{f_, written(piece.run).count};
    if (rows.shape[join.axis] != 1 || rows.layout == RowLayout::folded(join.axis)) {
      pieces.push_back(batch.laid_out(rows, RowLayout::folded(join.axis)));
      continue;
    }
    const Value steps = f_.with_unit_axes(batch.stacked(rows), with_steps(kFewestSteps, rows.shape),
                                          with_steps(kFewestSteps, without_axis(rows.shape, join.axis)));
    pieces.push_back(f_.move_axis(steps, rows.rank(), 0, join.axis));
  }
  return f_.concat(pieces, join.axis);
}

std::map<int, std::optional<Scan>> RunWriter::take_scans() {
  std::map<int, std::optional<Scan>> scans;
  for (auto& [run, result] : written_) scans[run] = std::move(result.scan);
  return scans;
}

}  // namespace scanify::steps
