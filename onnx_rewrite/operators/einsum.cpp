#include "onnx_rewrite/operators/einsum.hpp"

#include <algorithm>
#include <set>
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

/// The terms of an equation as it is written, without spaces. The output is absent if it is implicit.
struct Terms {
  std::vector<std::string> inputs;
  std::optional<std::string> output;
};

Terms terms_of(const NodeProto& node) {
  std::string equation = string_attribute(node, "equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  Terms terms;
  std::istringstream left(equation.substr(0, arrow));
  for (std::string term; std::getline(left, term, ',');) terms.inputs.push_back(term);
  if (arrow != std::string::npos) terms.output = equation.substr(arrow + 2);
  return terms;
}

int64_t count_letters(const std::string& term) { return std::ssize(term) - std::ranges::count(term, '.'); }

/// The ellipsis, and then the letters that stand only once, in alphabetical order.
std::string implicit_output(const std::vector<std::string>& inputs) {
  const std::string all = fmt::format("{}", fmt::join(inputs, ""));
  std::string used_once = all;
  std::erase_if(used_once, [&](char letter) { return std::ranges::count(all, letter) > 1; });
  std::ranges::sort(used_once);
  return "..." + used_once;
}

}  // namespace

Einsum read_einsum(const NodeView& op) {
  const Terms terms = terms_of(op.node);
  Einsum einsum;
  int64_t most_elided = 0;
  for (int operand = 0; const std::string& term : terms.inputs) {
    const int64_t elided = op.rank(operand++) - count_letters(term);
    einsum.inputs.push_back(with_ellipsis_written_out(term, elided));
    most_elided = std::max(most_elided, elided);
  }
  einsum.output = with_ellipsis_written_out(terms.output.value_or(implicit_output(terms.inputs)), most_elided);
  return einsum;
}

bool has_unequal_ellipses(const NodeProto& node, const std::vector<Fact>& inputs) {
  const std::vector<std::string> terms = terms_of(node).inputs;
  std::set<int64_t> elided;
  for (size_t at = 0; at < std::min(terms.size(), inputs.size()); ++at) {
    if (terms[at].find('.') != std::string::npos) elided.insert(inputs[at].rank() - count_letters(terms[at]));
  }
  return elided.size() > 1;
}

}  // namespace onnx_rewrite
