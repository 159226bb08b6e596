#include "src/report/table.hpp"

#include <algorithm>
#include <bit>

namespace scanify {

size_t characters(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return std::countl_one(static_cast<uint8_t>(byte)) != 1; });
}

void print_table(std::vector<Row> rows, std::ostream& out) {
  constexpr size_t kWidest = 60;  // One long name should not push every row out.
  std::vector<size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t at = 0; at < row.size(); ++at) {
      row[at] = printable(row[at]);
      widths[at] = std::max(widths[at], std::min(characters(row[at]), kWidest));
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t at = 0; at < row.size(); ++at) {
      if (widths[at] > 0) {
        line += row[at] + std::string(widths[at] - std::min(widths[at], characters(row[at])) + 2, ' ');
      }
    }
    out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

std::string number_or_name(const std::variant<int64_t, std::string>& size) {
  return std::visit([](const auto& each) { return fmt::to_string(each); }, size);
}

std::string type_and_shape(const std::string& type, const decltype(StateReport::shape)& shape) {
  std::vector<std::string> sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), number_or_name);
  return fmt::format("{} [{}]", type, fmt::join(sizes, ", "));
}

std::string source_text(const NodeReport& node) { return node.steps ? counted(*node.steps, "step") : node.op; }

std::string axes_text(const std::map<std::string, int64_t>& axes) {
  std::vector<std::string> parts;
  for (const auto& [name, axis] : axes) parts.push_back(fmt::format("axis {} of {}", axis, name));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string bytes_text(int64_t bytes) {
  std::string_view prefixes = "kMG";
  for (; bytes >= 1'000'000 && prefixes.size() > 1; bytes /= 1000) prefixes.remove_prefix(1);
  return fmt::format("{:.1f} {}B", static_cast<double>(bytes) / 1000, prefixes[0]);
}

}  // namespace scanify
