// For runtimes that have an operator, but only for some sizes or for so many operands. These decompositions keep the
// operator, and apply only where they cure the fault.

#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>

#include "onnx_rewrite/decompositions/decomposition.hpp"

namespace onnx_rewrite {
namespace {

/// The most parts with which the node that `build` makes is accepted. It gives nothing unless that is from 2 to
/// `count` - 1.
std::optional<int64_t> most_parts(int64_t count, const Operation& op,
                                  const std::function<void(NodeFactory&, int64_t)>& build) {
  const auto fits = [&](int64_t parts) { return op.accepts([&](NodeFactory& trial) { build(trial, parts); }); };
  if (count < 3 || !fits(2)) return std::nullopt;
  int64_t most = 2;
  for (int64_t too_many = count + 1; most + 1 < too_many;) {
    const int64_t middle = std::midpoint(most, too_many);
    (fits(middle) ? most : too_many) = middle;
  }
  return most < count ? std::optional(most) : std::nullopt;
}

/// Cuts more than `most` items into at most `most` groups, so that the tree has the fewest levels.
template <class Item>
std::vector<std::span<const Item>> branches_of(std::span<const Item> items, int64_t most) {
  size_t each = 1;
  while (each * most < items.size()) each *= most;
  std::vector<std::span<const Item>> branches;
  for (size_t at = 0; at < items.size(); at += each) {
    branches.push_back(items.subspan(at, std::min(each, items.size() - at)));
  }
  return branches;
}

Value joined_as_a_tree(std::span<const Value> parts, int64_t axis, int64_t most, NodeFactory& f) {
  if (parts.size() == 1) return parts[0];
  Values joined;
  for (const auto& branch : branches_of(parts, most)) joined.push_back(joined_as_a_tree(branch, axis, most, f));
  return f.concat(joined, axis);
}

Values concat_as_a_tree(const Operation& op) {
  const int64_t axis = int_attribute(op.node, "axis", 0);
  const std::optional<int64_t> most = most_parts(
      op.node.input_size(), op, [&](NodeFactory& trial, int64_t count) { trial.concat(Values(count, op[0]), axis); });
  return most ? Values{joined_as_a_tree(op.operands(), axis, *most, op.f)} : Values();
}

int64_t total_of(std::span<const int64_t> sizes) { return std::accumulate(sizes.begin(), sizes.end(), int64_t{0}); }

Values parts_of_a_tree(const Value& whole, std::span<const int64_t> sizes, int64_t axis, int64_t most, NodeFactory& f) {
  if (sizes.size() == 1) return {whole};
  const auto branches = branches_of(sizes, most);
  Ints totals(branches.size());
  std::ranges::transform(branches, totals.begin(), total_of);
  Values parts;
  for (size_t at = 0; const Value& part : f.split(whole, axis, totals)) {
    std::ranges::copy(parts_of_a_tree(part, branches[at++], axis, most, f), std::back_inserter(parts));
  }
  return parts;
}

Values split_as_a_tree(const Operation& op) {
  const int64_t axis = op.axis(0);
  const Ints sizes = sizes_of_parts(op).value_or(Ints());
  const std::optional<int64_t> most = most_parts(std::ssize(sizes), op, [&](NodeFactory& trial, int64_t count) {
    Ints fewer(sizes.begin(), sizes.begin() + count);
    fewer.back() += total_of(sizes) - total_of(fewer);
    trial.split(op[0], axis, fewer);
  });
  return most ? parts_of_a_tree(op[0], sizes, axis, *most, op.f) : Values();
}

/// Channels of zeros, in the data and in the weights, add nothing to the sums.
Values with_more_channels(const Operation& op) {
  const Shape kernel = op.input(1).fixed_shape().value_or(Shape());
  if (kernel.size() < 3 || int_attribute(op.node, "group", 1) != 1 || !op.constant(1)) return {};
  const int axis = is_op(op.node, "Conv") ? 1 : 0;  // The weights have the channels of the data there.
  const auto padded_in = [&](NodeFactory& f, int64_t multiple) {
    Shape added = kernel;
    added[axis] = (multiple - (kernel[axis] % multiple)) % multiple;
    Ints pads(2 * kernel.size());
    pads[kernel.size() + 1] = added[axis];
    const Value zeros = f.constant(scalar(op.input(1).type, 0).broadcast(added), "zeros");
    Values operands = op.operands();
    operands[0] = f.pad(op[0], pads);
    operands[1] = f.concat({f.folded(op.node.input(1)), zeros}, axis);
    return op.again(operands, f);
  };
  for (const int64_t multiple : {1, 4, 8, 16, 32}) {
    if (!op.accepts([&](NodeFactory& trial) { padded_in(trial, multiple); })) continue;
    // If a mere copy of the weights is accepted, the channels are not the cause.
    return multiple > 1 ? Values{padded_in(op.f, multiple)} : Values();
  }
  return {};
}

}  // namespace

Decompositions limit_decompositions() {
  return {
      {{"Concat"}, concat_as_a_tree}, {{"Split"}, split_as_a_tree}, {{"Conv", "ConvTranspose"}, with_more_channels}};
}

}  // namespace onnx_rewrite
