// A grouped layer is exported as one layer for each group, between Slices and a Concat.

#include <algorithm>
#include <limits>
#include <map>

#include "onnx_rewrite/analysis/node_view.hpp"
#include "onnx_rewrite/factory/take.hpp"
#include "onnx_rewrite/passes/simplify/rules.hpp"
#include "onnx_rewrite/passes/speedups/speedups.hpp"

namespace onnx_rewrite {
namespace {

/// Up to these sizes a step costs what its calls cost, and the zeros beside the blocks are free.
constexpr int64_t kMostHidden = 32;
constexpr int64_t kMostInputs = 64;
constexpr float kLargestFloat = std::numeric_limits<float>::max();

/// `front` with `back` put after it, in this direction. It gives nothing unless that is a part of the same value.
std::optional<Part> followed_by(Part front, const Part& back, int direction) {
  const auto along = std::ranges::find(front.axes, direction, &Part::Axis::direction);
  if (front.name != back.name || along == front.axes.end() || along->is_reversed) return std::nullopt;
  const Part::Axis first = *along;
  const Part::Axis second = back.axes.at(along - front.axes.begin());
  if (!first.count || !second.count) return std::nullopt;
  *along = {direction, first.start + *first.count, second.count};
  if (front != back) return std::nullopt;
  *along = {direction, first.start, *first.count + *second.count};
  return front;
}

/// The earlier parts that hold all of the value, with no element repeated.
std::vector<Part> parts_that_hold(const std::string& name, Scope& scope) {
  const std::optional<Part> whole = whole_of(name, scope);
  if (!whole) return {};
  std::vector<Part> history = history_of(*whole, scope);
  std::erase_if(history, [&](const Part& part) {
    return std::ranges::any_of(whole->axes, [&](const Part::Axis& own) {
      return own.direction != Part::kOnePlace && !part.runs_in(own.direction);
    });
  });
  return history;
}

/// The part of one earlier value that a Concat of these values along the axis would be.
std::optional<Part> as_one_part(const std::vector<std::string>& names, int64_t axis, Scope& scope) {
  std::vector<Part> candidates = parts_that_hold(names.at(0), scope);
  for (size_t at = 1; at < names.size(); ++at) {
    const std::vector<Part> history = parts_that_hold(names[at], scope);
    for (const Part& front : std::exchange(candidates, {})) {
      for (const Part& back : history) {
        if (const std::optional<Part> both = followed_by(front, back, static_cast<int>(axis))) {
          candidates.push_back(*both);
        }
      }
    }
  }
  return candidates.empty() ? std::nullopt : part_of(candidates[0].name, candidates[0].axes, scope);
}

/// Layers of one kind have the same text. It is empty for a layer that cannot be joined.
std::string kind_of(const NodeView& op) {
  NodeProto bare = op.node;
  bare.clear_output();
  std::string kind = operation_of(bare);
  for (int at = 1; at <= 3; ++at) {
    const std::optional<Tensor> stored = op.scope.stored(input_of(op.node, at));
    if (stored ? stored->type() != Type::float32 : at < 3 || !input_of(op.node, at).empty()) return "";
    kind += stored ? shape_text(stored->shape()) : "none";
  }
  for (const int state : {5, 6}) kind += input_of(op.node, state).empty() ? "zeros" : "given";
  // Other activations may let a state overflow.
  const bool is_plain = is_standard_domain(op.node.domain()) && input_of(op.node, 4).empty() &&
                        input_of(op.node, 7).empty() && find_attribute(op.node, "activations") == nullptr;
  return is_plain && op.input(1).rank() == 3 && op.input(2).rank() == 3 ? kind : "";
}

std::vector<std::string> operands_at(int place, const Siblings& layers) {
  std::vector<std::string> names;
  for (const NodeProto* layer : layers) names.push_back(input_of(*layer, place));
  return names;
}

/// Joins the weights or the biases gate by gate. A matrix gets zeros in the columns of the other layers.
Value joined_weights(int place, const Siblings& layers, int64_t hidden, NodeFactory& f) {
  const int64_t count = std::ssize(layers);
  Values blocks;
  Shape shape;
  for (const std::string& name : operands_at(place, layers)) {
    if (name.empty()) return {};
    shape = required(f.scope().fact(name).fixed_shape());
    const int64_t columns = shape.size() > 2 ? shape[2] : 1;
    const Value block = f.reshape(f.folded(name), {shape[0], shape[1] / hidden, hidden, columns});
    Values row(shape.size() > 2 ? count : 1,
               f.constant(scalar(Type::float32, 0).broadcast(required(f.fact(block).fixed_shape())), "zeros"));
    row[std::min(blocks.size(), row.size() - 1)] = block;
    blocks.push_back(f.concat(row, 3));
  }
  for (size_t axis = 1; axis < shape.size(); ++axis) shape[axis] *= count;
  return f.reshape(f.concat(blocks, 2), shape);
}

Value side_by_side(int place, const Siblings& layers, NodeFactory& f) {
  Values parts;
  for (const std::string& name : operands_at(place, layers)) parts.push_back(f.folded(name));
  return parts[0] ? f.concat(parts, 2) : Value();
}

Patch as_one_layer(const Siblings& layers, Graph& graph) {
  NodeFactory f(graph, label_of(*layers[0]));
  const int64_t hidden = graph.fact(layers[0]->input(2)).dim(2).number();
  NodeProto node = *layers[0];
  set_attribute(node, int_attr("hidden_size", hidden * std::ssize(layers)));
  Values operands;
  for (int at = 0; at < node.input_size(); ++at) {
    operands.push_back(1 <= at && at <= 3 ? joined_weights(at, layers, hidden, f) : side_by_side(at, layers, f));
  }
  // An infinity only saturates the gates of its own group. Times the zeros of the others it would be NaN.
  operands[0] = f.clip(operands[0], Type::float32, -kLargestFloat, kLargestFloat);
  node.clear_output();
  for (int at = 0; at < (is_op(node, "LSTM") ? 3 : 2); ++at) node.add_output(f.fresh("joined"));
  const Values results = f.copy(node, operands);
  for (int at = 0; at < std::ssize(results); ++at) {
    for (int64_t group = 0; group < std::ssize(layers); ++group) {
      const Value part = f.slice(results[at], at == 0 ? 3 : 2, group * hidden, (group + 1) * hidden);
      f.bind(part, output_of(*layers[group], at));
    }
  }
  return f.take_patch();
}

bool may_join(const Siblings& layers, Scope& scope) {
  const NodeView first{*layers[0], scope};
  return first.input(2).dim(2).number() * std::ssize(layers) <= kMostHidden && first.input(2).dim(2).number() > 0 &&
         first.input(1).dim(2).number() * std::ssize(layers) <= kMostInputs &&
         as_one_part(operands_at(0, layers), 2, scope);
}

}  // namespace

std::optional<Patch> join_neighbouring_parts(const Site& site) {
  const NodeView op{site.node, site.graph};
  if (!is_op(op.node, "Concat") || op.node.input_size() < 2 || op.result().rank() < 1) return std::nullopt;
  const std::optional<Part> part = as_one_part({op.node.input().begin(), op.node.input().end()}, op.axis(0), op.scope);
  if (!part) return std::nullopt;
  const Ints axes = first_numbers(op.result().rank());
  return replaced_by(site, [&](NodeFactory& f) { return take(*part, {axes.begin(), axes.end()}, f); });
}

std::vector<Joined> join_grouped_layers(const Siblings& layers, Graph& graph) {
  std::vector<Siblings> groups;
  std::map<std::string, size_t> last_group_of_kind;
  for (const NodeProto* layer : layers) {
    const std::string kind = kind_of({*layer, graph});
    if (kind.empty()) continue;
    if (const auto last = last_group_of_kind.find(kind); last != last_group_of_kind.end()) {
      Siblings& group = groups[last->second];
      group.push_back(layer);
      if (may_join(group, graph)) continue;
      std::ranges::rotate(group, group.end() - 1);
      if (may_join(group, graph)) continue;
      group.erase(group.begin());
    }
    last_group_of_kind[kind] = groups.size();
    groups.push_back({layer});
  }
  std::vector<Joined> joined;
  for (const Siblings& group : groups) {
    if (group.size() > 1) joined.push_back({group, as_one_layer(group, graph)});
  }
  return joined;
}

}  // namespace onnx_rewrite
