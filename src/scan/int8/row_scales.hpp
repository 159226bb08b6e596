#pragma once

// A DynamicQuantizeLinear has one scale for all rows, so a loud row would leave the others hardly any levels. Each row
// is therefore divided by its own peak before the product, and multiplied by it afterwards.

#include "src/scan/scan.hpp"

#include <array>

namespace scanify {

enum class RowScales : uint8_t { shared, own };

/// What scaling takes, besides the operators of any cell.
inline constexpr std::array kRowScaleOperators{"Abs", "Div", "Less", "Min", "ReduceMax", "ReduceSum", "Where"};

/// Whether all its states are one row, so that there is no other row to spoil.
bool has_a_batch_of_one(const Scan& scan);

struct ScaledRows {
  Value rows;
  Value peaks;  // Absent if the rows are as they were.
};

/// A single row stays as it is. A row that is not finite becomes zeros, and its peak passes that on.
ScaledRows scaled_to_unit_peaks(const Value& rows, NodeFactory& f);

/// Whether a large input can make a value of the Scan's body large. It cannot behind a Tanh, as in a usual cell.
bool may_be_loud(const std::string& name, const Scan& scan, Scope& body);

}  // namespace scanify
