#include "src/emit/native/recognize.hpp"

#include <algorithm>

#include "onnx_rewrite/graph/node.hpp"

namespace scanify::native {
namespace {

constexpr size_t kMostRows = 64;

/// The axes of each [batch, hidden] matrix in a value. The batch is the axis so far from the end, if there is one.
struct Matrices {
  std::vector<std::vector<Part::Axis>> axes;
  std::optional<int64_t> along;
  Size batch = 1;
};

std::optional<Matrices> matrices_in(const Fact& fact, int64_t batch_from_end) {
  const int64_t rank = fact.rank();
  if (!is_floating(fact.type) || fact.dim(-1).if_known().value_or(0) < 1) return std::nullopt;
  Matrices found;
  std::vector<Part::Axis> axes(rank);
  axes.back() = {kColumns};
  for (int64_t axis = 0; axis < rank - 1; ++axis) {
    if (axis == std::max<int64_t>(rank - batch_from_end, 0)) {
      axes[axis] = {kBatch};
      found.batch = fact.dim(axis);
    } else if (fact.dim(axis) != 1 && std::exchange(found.along, axis)) {
      return std::nullopt;
    }
  }
  const int64_t count = found.along ? fact.dim(*found.along).if_known().value_or(0) : 1;
  if (count < 1 || std::cmp_greater(count, kMostRows)) return std::nullopt;
  for (int64_t place = 0; place < count; ++place) {
    if (found.along) axes[*found.along].start = place;
    found.axes.push_back(axes);
  }
  return found;
}

/// One [batch, hidden] matrix of a state.
struct StateRows {
  Part initial;
  Size batch;
  int64_t hidden = 0;
  Polynomial old;
  Polynomial next;
  std::optional<Variable> mask;
  Polynomial is_real_step = 1;  // The mask, or 1 minus it.
  std::optional<CellState> source;

  /// Gives what happens at a step that is no padding.
  Update update() const { return {old, mask ? next.with(*mask, is_real_step == *mask ? 1 : 0) : next}; }
  /// What it is after a step that computes `value` for the rows which are no padding.
  Polynomial after(const Polynomial& value) const { return (is_real_step * value) + ((1 - is_real_step) * old); }

  void find_mask() {
    for (const Variable variable : next.variables()) {
      for (const int padding : {0, 1}) {
        if (!variable.is_zero_or_one || next.with(variable, padding) != old) continue;
        mask = variable;
        is_real_step = padding == 0 ? Polynomial(variable) : 1 - Polynomial(variable);
      }
    }
  }
};

Declined mask_is_no_prefix() {
  return decline("its mask is not proved to leave out only the last steps, as sequence_lens does");
}

class Recognizer {
 public:
  Recognizer(const Scan& scan, Formulas& formulas, int64_t batch_from_end)
      : scan_(scan), formulas_(formulas), scope_(formulas.scope()), batch_from_end_(batch_from_end) {}

  OrDeclined<FoundCells> run() {
    if (scan_.states.empty()) return decline("it has no state");
    for (const Scan::State& state : scan_.states) {
      if (!read_state(state)) {
        return decline("its state {} is no floating-point tensor with a fixed last size", quote(state.name));
      }
    }
    for (StateRows& h : rows_) find_cell_of(h);
    auto rows = rows_.begin();
    for (size_t at = 0; at < scan_.states.size(); ++at) {
      for (CellState& source : found_.states[at].parts) {
        StateRows& each = *rows++;
        if (!each.source) each.source = as_copy_of_h(each);
        if (!each.source) return no_cell(scan_.states[at]);
        source = *each.source;
      }
    }
    for (size_t at = 0; at < found_.cells.size(); ++at) {
      if (Obstacle obstacle = find_inputs(found_.cells[at])) return *obstacle;
      if (Obstacle obstacle = find_direction(found_.cells[at], *h_of_cell_[at])) return *obstacle;
    }
    for (const Scan::ScannedTensor& output : scan_.outputs) {
      if (!read_output(output)) return decline("its output {} is not the h of each step", quote(output.whole));
    }
    return std::move(found_);
  }

 private:
  Declined no_cell(const Scan::State& state) {
    if (const NodeProto* node = formulas_.first_foreign_node()) {
      return decline("no RNN, GRU or LSTM has the {} of its step", printable(node->op_type()));
    }
    if (formulas_.activates_a_bare_input()) {
      return decline("no product with weights was found between an input and a gate");
    }
    const auto has_mask = [](const StateRows& rows) {
      return !rows.mask && std::ranges::any_of(rows.next.variables(), &Variable::is_zero_or_one);
    };
    if (std::ranges::any_of(rows_, has_mask)) return mask_is_no_prefix();
    return decline("its state {} does not follow the equations of an RNN, a GRU or an LSTM", quote(state.name));
  }

  bool read_state(const Scan::State& state) {
    const std::optional<Matrices> matrices = matrices_in(state.fact, batch_from_end_);
    if (!matrices || rows_.size() > kMostRows) return false;
    for (const std::vector<Part::Axis>& axes : matrices->axes) {
      const std::optional<Part> initial = part_of(state.initial, axes, scope_);
      const std::optional<Part> current = part_of(state.current, axes, scope_);
      const std::optional<Part> next = part_of(state.next, axes, scope_);
      if (!initial || !current || !next) return false;
      StateRows rows{*initial, matrices->batch, state.fact.dim(-1).number(), formulas_.of(*current),
                     formulas_.of(*next)};
      rows.find_mask();
      rows_.push_back(std::move(rows));
    }
    found_.states.push_back(
        {{state.current, matrices->axes[0]}, matrices->along, std::vector<CellState>(matrices->axes.size())});
    return true;
  }

  static bool go_together(const StateRows& a, const StateRows& b) {
    return a.hidden == b.hidden && (a.batch == 1) == (b.batch == 1) && a.is_real_step == b.is_real_step;
  }

  void find_cell_of(StateRows& h) {
    if (h.source) return;
    std::optional<Equations> equations = as_rnn(h.update(), formulas_);
    if (!equations) equations = as_gru(h.update(), formulas_);
    std::vector<StateRows*> states{&h};
    for (StateRows& c : rows_) {
      if (equations || &c == &h || c.source || !go_together(h, c)) continue;
      equations = as_lstm(h.update(), c.update(), formulas_);
      if (equations) states.push_back(&c);
    }
    if (!equations) return;
    FoundCell cell{std::move(*equations)};
    cell.layer.hidden_size = h.hidden;
    cell.layer.type = scope_.fact(h.initial.name).type;
    cell.batch = h.batch;
    for (StateRows* state : states) {
      state->source = {found_.cells.size(), cell.initial_states.size(), state->initial};
      cell.initial_states.push_back(state->initial);
    }
    found_.cells.push_back(std::move(cell));
    h_of_cell_.push_back(&h);
  }

  /// Keras carries the last output beside h, to repeat it for the padding.
  std::optional<CellState> as_copy_of_h(const StateRows& rows) const {
    for (size_t cell = 0; cell < h_of_cell_.size(); ++cell) {
      const StateRows& h = *h_of_cell_[cell];
      if (go_together(h, rows) && rows.next == rows.after(h.update().next)) return CellState{cell, 0, rows.initial};
    }
    return std::nullopt;
  }

  /// Zeros for weights that the Scan lacks would turn an infinite input into NaN, so each gate must have them all.
  Obstacle find_inputs(FoundCell& cell) {
    for (const GateTerms& gate : cell.gates) {
      std::map<Part, int64_t> inputs;
      for (const Variable term : gate.input.variables()) {
        const Weighted& weighted = *formulas_.as<Weighted>(term);
        const Part& rows = formulas_.as<Outer>(weighted.rows)->part;
        if (!rows.runs_in(kTime) && scan_.steps != 1) return decline("one of its inputs is the same at each step");
        if (rows.runs_in(kBatch) == (cell.batch == 1)) return decline("its input and its state may differ in batch");
        if (!rows.runs_in(kColumns) && weighted.width > 1) return decline("it repeats one column of an input");
        inputs.emplace(rows, weighted.width);
      }
      if (&gate == cell.gates.data()) cell.inputs = inputs;
      const auto has_width_of_h = [&](Variable term) {
        return formulas_.as<Weighted>(term)->width == cell.layer.hidden_size;
      };
      if (inputs.empty() || inputs != cell.inputs || gate.recurrent == 0 ||
          !std::ranges::all_of(gate.recurrent.variables(), has_width_of_h)) {
        return decline("not each of its gates multiplies both the input and the state by weights");
      }
    }
    return std::nullopt;
  }

  Obstacle find_direction(FoundCell& cell, const StateRows& h) {
    cell.is_backward = origin_of(cell.inputs.begin()->first, scope_).is_reversed_in(kTime);
    if (!h.mask) return std::nullopt;
    cell.mask = {origin_of(formulas_.as<Outer>(*h.mask)->part, scope_), h.is_real_step != *h.mask};
    const std::optional<Order> order = order_with_padding_last(*cell.mask, scan_.steps, scope_);
    if (!order) return mask_is_no_prefix();
    cell.is_backward = order == Order::backward;
    return std::nullopt;
  }

  std::optional<CellState> share_of_step(const Polynomial& step, const Size& batch, const Size& hidden) const {
    const auto fits = [&](const StateRows& rows) { return rows.hidden == hidden && (rows.batch == 1) == (batch == 1); };
    for (const StateRows& rows : rows_) {
      if (!fits(rows) || !rows.source || rows.source->state != 0) continue;
      if (step == rows.next) return rows.source;
      if (step == rows.next * rows.is_real_step) return CellState{rows.source->cell};
      if (step == rows.update().next) return CellState{.cell = rows.source->cell, .computes_padding = true};
    }
    return std::nullopt;
  }

  bool read_output(const Scan::ScannedTensor& output) {
    for (const int64_t batch_from_end : {2, 3}) {
      const std::optional<Matrices> matrices = matrices_in(output.fact, batch_from_end);
      if (!matrices) continue;
      Layout layout{{output.step, matrices->axes[0]}, matrices->along};
      for (const std::vector<Part::Axis>& axes : matrices->axes) {
        const std::optional<Part> part = part_of(output.step, axes, scope_);
        const auto source =
            part ? share_of_step(formulas_.of(*part), matrices->batch, output.fact.dim(-1)) : std::nullopt;
        if (source) layout.parts.push_back(*source);
      }
      if (layout.parts.size() < matrices->axes.size()) continue;
      found_.outputs.push_back(std::move(layout));
      return true;
    }
    return false;
  }

  const Scan& scan_;
  Formulas& formulas_;
  Scope& scope_;
  int64_t batch_from_end_;
  std::vector<StateRows> rows_;
  std::vector<const StateRows*> h_of_cell_;
  FoundCells found_;
};

}  // namespace

OrDeclined<FoundCells> find_cells(const Scan& scan, Formulas& formulas) {
  // A state [A, 1, H] is a batch of A or, if the weights differ along that axis, A cells.
  const auto has_one_row = [](const Scan::State& state) { return state.fact.rank() >= 3 && state.fact.dim(-2) == 1; };
  if (std::ranges::any_of(scan.states, has_one_row)) {
    if (OrDeclined<FoundCells> found = Recognizer(scan, formulas, 3).run()) return found;
  }
  return Recognizer(scan, formulas, 2).run();
}

}  // namespace scanify::native
