// Proves that a Scan is nothing but RNN, GRU and LSTM cells.
#pragma once

#include "src/emit/native/equations.hpp"
#include "src/emit/native/prefix.hpp"

namespace scanify::native {

/// A cell is one direction of a layer. A Scan may run several side by side.
struct FoundCell : Equations {
  std::vector<Part> initial_states;  // h, then c for an LSTM.
  Size batch;
  std::map<Part, int64_t> inputs;  // Each with its width. X is these side by side.
  std::optional<Mask> mask;        // The padding of a row leaves its states as they are.
  bool is_backward = false;
};

/// What a cell gives to a state or an output of the Scan.
struct CellState {
  size_t cell = 0;
  size_t state = 0;  // This counts the cell's own states.
  /// With a mask: padding repeats the step before, and this is what comes before the first. Otherwise it is zeros.
  std::optional<Part> start;
  bool computes_padding = false;  // For padding it is what the cell computes, which no operator gives.
};

/// A state, or a step of an output. Its last axis is the hidden one, and at most one other is longer than 1 without
/// being the batch. That one has a part at each place.
struct Layout {
  Part first;  // The first part's place in it.
  std::optional<int64_t> parts_axis;
  std::vector<CellState> parts;
};

struct FoundCells {
  std::vector<FoundCell> cells;
  std::vector<Layout> states;  // They are in the Scan's order.
  std::vector<Layout> outputs;
};

/// The polynomials of the result are in the variables of `formulas`.
OrDeclined<FoundCells> find_cells(const Scan& scan, Formulas& formulas);

}  // namespace scanify::native
