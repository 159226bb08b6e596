#include "src/fixed/masks.hpp"

#include "src/fixed/operands.hpp"

namespace scanify::fixed {
namespace {

bool is_an_exponential(const NodeProto& node) { return is_any_op(node, {"Exp", "Sigmoid", "Softmax"}); }

class MaskFollower {
 public:
  /// A mask may be a large number times flags. Those are 0 or `sign_of_flags`.
  MaskFollower(Graph& graph, const Observations& observations, const Carried& states, double sign_of_flags)
      : graph_(graph), observations_(observations), states_(states), sign_of_flags_(sign_of_flags) {}

  /// It gives nothing if some node needs the large number itself.
  std::optional<Mask> follow(const std::string& source, double sign) {
    reach(source, sign);
    while (!pending_.empty()) {
      const std::string name = std::move(pending_.back());
      pending_.pop_back();
      if (!passes_on(name, mask_.factors.at(name))) return std::nullopt;
    }
    return mask_;
  }

 private:
  void reach(const std::string& name, double factor) {
    if (!name.empty() && mask_.factors.emplace(name, factor).second) pending_.push_back(name);
  }

  bool passes_on(const std::string& name, double factor) {
    const auto seen = observations_.values.find(name);
    const double unmasked = seen != observations_.values.end() ? seen->second.unmasked().magnitude() : 0;
    if (unmasked > SeenValues::kLargestUnmasked / 2) return false;  // With no gap, it is a loud signal.
    if (states_.contains(name)) {
      reach(states_.at(name), factor);
    } else if (graph_.is_output(name)) {
      // Such an output cannot be right. With its mask whole, its SNR would hide that all else is lost.
      if (unmasked == 0) return false;
      mask_.needs_a_margin = true;
    }
    return std::ranges::all_of(graph_.consumers(name), [&](const NodeProto* reader) {
      if (ignores(*reader, name, factor)) return true;
      const double gain = gain_of(*reader, name);
      for (const std::string& output : reader->output()) {
        if (is_activation(output, graph_)) reach(output, factor * gain);
      }
      return gain != 0;
    });
  }

  bool ignores(const NodeProto& reader, const std::string& name, double factor) {
    if (is_any_op(reader, {"Clip", "Shape", "Size"})) return true;
    if (is_an_exponential(reader)) {
      mask_.needs_a_margin = true;
      return factor < 0;
    }
    // A Max with a mask's number only keeps a masked value from overflowing.
    const auto is_a_mask = [&](const std::string& operand) { return holds_a_mask(operand, graph_); };
    if (name != input_of(reader, 0) && !is_any_op(reader, {"Max", "Min"})) return false;
    if (std::ranges::any_of(reader.input(), is_a_mask)) return false;
    return factor < 0 ? is_any_op(reader, {"ArgMax", "GlobalMaxPool", "Max", "MaxPool", "ReduceMax"})
                      : is_any_op(reader, {"ArgMin", "Min", "ReduceMin"});
  }

  /// What the node multiplies the large number by. It is 0 if it does anything else with it.
  double gain_of(const NodeProto& reader, const std::string& name) {
    if (is_any_op(reader, {"Add", "LogSoftmax", "Max", "Min", "Pad", "Where"})) return 1;
    if (is_op(reader, "Neg")) return -1;
    if (is_op(reader, "Sub")) return name == input_of(reader, 0) ? 1 : -1;
    if (!is_op(reader, "Mul")) return std::ranges::count(moved_operands(reader, graph_), name) > 0 ? 1 : 0;
    const std::string& other = other_operand(reader, name);
    return number_in(other, graph_).value_or(holds_flags(other) ? sign_of_flags_ : 0);
  }

  bool holds_flags(std::string name) {
    while (!observations_.values.contains(name)) {
      const NodeProto* node = graph_.producer(name);
      if (node == nullptr || moved_operands(*node, graph_).empty()) return false;
      name = moved_operands(*node, graph_).back();
    }
    const Range& range = observations_.values.at(name).range();
    return range.is_whole && range.magnitude() <= 1 && (sign_of_flags_ > 0 ? range.low == 0 : range.high == 0);
  }

  Graph& graph_;
  const Observations& observations_;
  const Carried& states_;
  double sign_of_flags_;
  Mask mask_;
  std::vector<std::string> pending_;
};

}  // namespace

std::vector<Mask> find_masks(Graph& graph, const Observations& observations, const Carried& states) {
  std::map<std::string, Range> sources;
  for (const ValueInfoProto& input : graph.editor().graph().input()) {
    if (observations.values.contains(input.name())) {
      sources[input.name()] = observations.values.at(input.name()).range();
    }
  }
  for (const NodeProto& node : graph.editor().graph().node()) {
    if (!is_any_op(node, {"Add", "Concat", "Expand", "Gather", "Max", "Min", "Mul", "Pad", "Slice", "Sub", "Where"})) {
      continue;
    }
    for (const std::string& name : node.input()) {
      if (!sources.contains(name) && holds_a_mask(name, graph)) {
        sources[name] = Range::of(required(graph.constant(name)));
      }
    }
  }

  std::vector<Mask> masks;
  for (const auto& [name, range] : sources) {
    const bool hides_below = range.low <= -kLeastMask;
    if (hides_below == (range.high >= kLeastMask)) continue;
    for (const double sign_of_flags : {1, -1}) {
      std::optional<Mask> mask =
          MaskFollower(graph, observations, states, sign_of_flags).follow(name, hides_below ? -1 : 1);
      if (!mask) continue;
      masks.push_back(*std::move(mask));
      break;
    }
  }
  return masks;
}

void make_room_for(const Mask& mask, double margin, const RangesByValue& unmasked, RangesByValue& ranges) {
  double magnitude = 1;
  for (const auto& [name, factor] : mask.factors) {
    Range range = unmasked.contains(name) ? unmasked.at(name) : Range();
    range.include(0);
    magnitude = std::max(magnitude, (range.high - range.low + (mask.needs_a_margin ? margin : 0)) / std::abs(factor));
  }
  for (const auto& [name, factor] : mask.factors) ranges[name].include(factor * std::ceil(magnitude));
}

}  // namespace scanify::fixed
