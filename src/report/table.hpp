// The parts that the summary and the inspection are both printed with.

#pragma once

#include <ostream>

#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

using Row = std::vector<std::string>;

/// How many columns the UTF-8 text takes, roughly.
size_t characters(const std::string& text);
/// Aligns the columns, and makes each cell safe to print. A column that is empty takes no room.
void print_table(std::vector<Row> rows, std::ostream& out);

std::string number_or_name(const std::variant<int64_t, std::string>& size);
std::string type_and_shape(const std::string& type, const decltype(StateReport::shape)& shape);
/// Gives a text such as "LSTM" or "19 steps".
std::string source_text(const NodeReport& node);
/// Gives a text such as "axis 0 of x, axis 1 of h".
std::string axes_text(const std::map<std::string, int64_t>& axes);
std::string bytes_text(int64_t bytes);

}  // namespace scanify
