#include "src/verify/pieces.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/verify/nudge.hpp"
#include "src/verify/reach.hpp"

namespace scanify {
namespace {

using Pieces = std::map<std::string, Piece>;

constexpr double kMaxPieces = 4096;
constexpr double kMaxElements = 1 << 24;

std::optional<int64_t> time_axis(const Input& input, const ModelProfile& profile) {
  for (int64_t axis = 0; axis < input.fact.rank(); ++axis) {
    const auto kind = profile.axis_kinds.find(input.fact.dim(axis));
    if (kind != profile.axis_kinds.end() && kind->second == AxisKind::time) return axis;
  }
  return std::nullopt;
}

OrDeclined<Pieces> pieces_of(const ModelProfile& profile, const NamedTensors& feeds) {
  Pieces pieces;
  for (const Input& input : profile.inputs) {
    if (input.role == Role::lengths || input.role == Role::mask) return decline("its rows have lengths of their own");
    if (feeds.contains(input.name)) pieces[input.name] = {feeds.at(input.name).shape(), time_axis(input, profile)};
  }
  if (std::ranges::none_of(pieces, [](const auto& entry) { return entry.second.time_axis.has_value(); })) {
    return decline("the original takes only one length");
  }
  return pieces;
}

/// End to end along the axis on which the whole is longer. With none, the output tells only of the last step.
Tensor joined(const List& parts, const Shape& whole) {
  const auto longer = std::ranges::mismatch(whole, parts.back().shape()).in1;
  return longer == whole.end() ? parts.back() : concat(parts, longer - whole.begin());
}

/// The first output that differs, with the place. Empty if none does.
OrDeclined<std::string> mismatch_in_pieces(const Streaming& models, const Pieces& inputs, const PieceFeeds& feeds_of,
                                           int64_t count) {
  NamedTensors feeds = feeds_of(0);
  NamedTensors whole_feeds = feeds;
  NamedLists input_parts;
  NamedLists output_parts;
  for (int64_t number = 0; number < count; ++number) {
    const NamedTensors next = feeds_of(number);
    for (const auto& [name, piece] : inputs) {
      if (piece.time_axis) input_parts[name].push_back(feeds.at(name) = next.at(name));
    }
    const NamedTensors outputs = tensors_in(models.piecewise.run(feeds));
    for (const auto& [name, tensor] : outputs) output_parts[name].push_back(tensor);
    for (const StateReport& state : models.states) feeds.insert_or_assign(state.input, outputs.at(state.output));
  }
  for (const auto& [name, parts] : input_parts) {
    whole_feeds.at(name) = concat(parts, inputs.at(name).time_axis.value_or(0));
  }

  const NamedTensors wanted = tensors_in(models.whole.run(whole_feeds));
  NudgedRuns nudged(models.whole, whole_feeds, models.nudge);
  std::string unjudged;
  for (const auto& [name, allowance] : models.allowances) {
    if (!wanted.contains(name) || std::ssize(output_parts[name]) != count) {
      return decline("{} is no single tensor", quote(name));
    }
    const Tensor& whole = wanted.at(name);
    const Difference found = nudged.judge(name, {whole}, {joined(output_parts[name], whole.shape())}, allowance);
    if (!found.mismatch.empty()) return fmt::format("fed in {} pieces, {} {}", count, quote(name), found.mismatch);
    if (found.unjudged > 0) unjudged = unjudged_note(quote(name), found.unjudged, found.elements);
  }
  if (!unjudged.empty()) return decline("{}", unjudged);
  return std::string();
}

/// So many that the whole sequence is longer than any node looks back.
OrDeclined<int64_t> enough_pieces(const Streaming& models, const Pieces& inputs) {
  const OrDeclined<double> reach = reach_in_pieces(models.model, inputs);
  if (!reach) return reach.declined();
  if (*reach > 0 && models.has_8_bit_products) {
    return decline("the error of 8-bit products may hide what looks across a cut");
  }
  const double count = std::max(std::ceil(*reach) + 1, 2.0);
  double elements = 0;
  for (const auto& [name, piece] : inputs) {
    if (piece.time_axis) elements += count * static_cast<double>(element_count(piece.shape).value_or(0));
  }
  if (count > 2 && (count > kMaxPieces || elements > kMaxElements)) {
    return decline("the model may look back too far to try");
  }
  return static_cast<int64_t>(count);
}

Obstacle try_pieces(const Streaming& models, const PieceFeeds& feeds, Verification& result) {
  const OrDeclined<Pieces> inputs = pieces_of(profile_of(models.model), feeds(0));
  if (!inputs) return inputs.declined();
  OrDeclined<std::string> mismatch = mismatch_in_pieces(models, *inputs, feeds, 2);
  const OrDeclined<int64_t> count = mismatch && mismatch->empty() ? enough_pieces(models, *inputs) : 2;
  if (!count) return count.declined();
  if (*count > 2) mismatch = mismatch_in_pieces(models, *inputs, feeds, *count);
  if (!mismatch) return mismatch.declined();
  result.pieces_agree = mismatch->empty();
  result.notes.push_back(
      mismatch->empty() ? fmt::format("a sequence fed in {} pieces gives what it gives fed whole", *count) : *mismatch);
  return std::nullopt;
}

}  // namespace

void compare_pieces(const Streaming& models, const PieceFeeds& feeds, Verification& result) {
  Obstacle obstacle;
  try {
    obstacle = try_pieces(models, feeds, result);
  } catch (const InputError& error) {
    obstacle = Declined{error.what()};  // One of the models does not run on these pieces.
  }
  if (obstacle) result.notes.push_back("feeding a sequence in pieces was not checked: " + obstacle->reason);
}

}  // namespace scanify
