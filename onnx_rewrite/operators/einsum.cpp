#include "onnx_rewrite/operators/einsum.hpp"

#include <algorithm>
#include <sstream>

namespace onnx_rewrite {
namespace {

/// The axes of an ellipsis are numbered from the right, since that is how they broadcast.
std::string with_ellipsis_written_out(std::string term, int64_t elided) {
  const size_t dots = term.find('.');
  std::erase(term, '.');
  if (elided >= 'A') fail("it has too many axes");
  for (int64_t axis = 1; dots != std::string::npos && axis <= elided; ++axis) {
    term.insert(dots, 1, static_cast<char>(axis));
  }
  return term;
}

}  // namespace

Einsum read_einsum(const NodeView& op) {
  std::string equation = string_attribute(op.node, "equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow);

  Einsum einsum;
  int64_t most_elided = 0;
  std::istringstream terms(left);
  for (std::string term; std::getline(terms, term, ',');) {
    const int64_t letters = std::ssize(term) - std::ranges::count(term, '.');
    const int64_t elided = op.rank(static_cast<int>(einsum.inputs.size())) - letters;
    einsum.inputs.push_back(with_ellipsis_written_out(term, elided));
    most_elided = std::max(most_elided, elided);
  }

  std::string used_once = left;
  std::erase_if(used_once, [&](char letter) { return letter == ',' || std::ranges::count(left, letter) > 1; });
  std::ranges::sort(used_once);
  const std::string output = arrow == std::string::npos ? "..." + used_once : equation.substr(arrow + 2);
  einsum.output = with_ellipsis_written_out(output, most_elided);
  return einsum;
}

}  // namespace onnx_rewrite
