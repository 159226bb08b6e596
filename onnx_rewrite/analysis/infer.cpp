#include "onnx_rewrite/analysis/infer.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/content.hpp"
#include "onnx_rewrite/analysis/disagreements.hpp"
#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/functions.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/order.hpp"
#include "onnx_rewrite/operators/slice.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {
namespace {

using Facts = std::vector<Fact>;

/// The size that -1 stands for when `from` is reshaped to `others` and it.
Size remaining_size(Sizes from, const Sizes& others) {
  Sizes divisors;
  for (const Size& dim : others) {
    const auto same = std::ranges::find(from, dim);
    if (same != from.end() && dim != kUnknown && dim != 0) {
      from.erase(same);
    } else {
      divisors.push_back(dim);
    }
  }
  return product_of(from).divided_exactly(product_of(divisors));
}

Sizes reshaped_sizes(const NodeProto& node, const Fact& data, Sizes shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && int_attribute(node, "allowzero", 0) == 0) shape[axis] = data.dim(axis);
    if (is_symbolic(shape[axis]) && !shape[axis].is_positive()) shape[axis] = kUnknown;  // It may be 0 or -1.
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end() && data.shape) {
    *open = 1;
    *open = remaining_size(*data.shape, shape);
  }
  return shape;
}

Sizes expanded(Sizes a, Sizes b) {
  if (a.size() < b.size()) a.swap(b);
  const auto shared = a.end() - std::ssize(b);
  std::ranges::transform(b.begin(), b.end(), shared, a.end(), shared, [](const Size& x, const Size& y) {
    if (x == 1 || x == y) return y;
    if (y == 1 || is_known(x)) return x;
    return is_known(y) ? y : kUnknown;
  });
  return a;
}

/// Infers the operators that read a shape from an operand, in which ONNX's inference sees no symbols.
std::optional<Sizes> shape_from_operand(const NodeProto& node, const Facts& inputs) {
  if (is_op(node, "Range") && inputs.size() == 3 && inputs[0].only_element() == 0 && inputs[2].only_element() == 1) {
    return is_symbolic(inputs[1].only_element()) ? std::optional(Sizes{inputs[1].only_element()}) : std::nullopt;
  }
  if (is_op(node, "Resize") && inputs.size() == 4 && find_attribute(node, "axes") == nullptr &&
      string_attribute(node, "keep_aspect_ratio_policy", "stretch") == "stretch") {
    return inputs[3].dim(0) == inputs[0].rank() ? inputs[3].content : std::nullopt;
  }
  if (inputs.empty() || !is_any_op(node, {"Reshape", "Expand", "Tile", "ConstantOfShape"})) return std::nullopt;
  const Fact& data = inputs.front();
  const Fact& operand = inputs.back();
  const int64_t rank = operand.dim(0).if_known().value_or(-1);
  if (rank < 0 || rank > kMaxContent) return std::nullopt;
  Sizes shape = operand.content.value_or(Sizes(rank));
  if (is_op(node, "ConstantOfShape")) return shape;
  if (is_op(node, "Reshape")) return reshaped_sizes(node, data, shape);
  if (!data.shape) return std::nullopt;
  if (is_op(node, "Expand")) return expanded(*data.shape, shape);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) shape[axis] = shape[axis] * data.dim(axis);
  return shape;
}

Facts outputs_of(const GraphProto& graph, const Facts& inputs, Scope& outer) {
  Scope scope(outer, graph, inputs);
  Facts facts;
  for (const ValueInfoProto& output : graph.output()) facts.push_back(scope.fact(output.name()));
  return facts;
}

Facts infer_if(const NodeProto& node, Scope& scope) {
  const auto branch = [&](std::string_view name) { return outputs_of(graph_attribute(node, name), {}, scope); };
  const Size condition = scope.fact(input_of(node, 0)).only_element();
  if (is_known(condition)) return branch(condition != 0 ? "then_branch" : "else_branch");
  Facts facts = branch("then_branch");
  const Facts others = branch("else_branch");
  facts.resize(others.size());
  for (size_t at = 0; at < facts.size(); ++at) {
    std::optional<Sizes>& shape = facts[at].shape;
    const std::optional<Sizes>& other = others[at].shape;
    facts[at].content.reset();
    facts[at].item.reset();
    facts[at].runtimes_disagree = facts[at].runtimes_disagree || others[at].runtimes_disagree;
    if (shape && other && shape->size() == other->size()) {
      std::ranges::transform(*shape, *other, shape->begin(),
                             [](const Size& a, const Size& b) { return a == b ? a : kUnknown; });
    } else {
      shape.reset();
    }
  }
  return facts;
}

int64_t scan_states(const NodeProto& node) {
  const int64_t scanned = int_attribute(node, "num_scan_inputs", 0);
  if (scanned < 1 || scanned > node.input_size()) fail("it scans nothing");
  return node.input_size() - scanned;
}

Facts infer_scan(const NodeProto& node, Scope& scope) {
  if (scope.editor().opset() < 9) return {};  // Scan had a batch axis then.
  const int64_t states = scan_states(node);
  const Size length = scan_length(node, scope);
  const GraphProto& body = graph_attribute(node, "body");
  Facts facts = outputs_of(body, subgraph_inputs(node, scope), scope);
  for (int at = 0; at < std::ssize(facts); ++at) {
    std::optional<Sizes>& shape = facts[at].shape;
    facts[at].content.reset();
    // A runtime allocates the result by the declared rank, so a wrong one fails loudly.
    const int64_t declared_rank = declared_fact(body.output(at)).rank();
    if (!shape && declared_rank >= 0 && !facts[at].runtimes_disagree) shape = Sizes(declared_rank);
    if (at < states) {
      shape = scope.fact(node.input(at)).shape;
    } else if (shape) {
      const int64_t axis = checked_axis(listed_int(node, "scan_output_axes", at - states), std::ssize(*shape) + 1);
      shape->insert(shape->begin() + axis, length);
    }
  }
  return facts;
}

Facts loop_input_types(const NodeProto& node, Scope& scope) {
  Facts facts{{Type::int64}, {Type::boolean}};
  for (int at = 2; at < node.input_size(); ++at) facts.push_back({scope.fact(node.input(at)).type});
  return facts;
}

/// What is left of a state's shape once the body has returned it in another one.
std::optional<Sizes> sizes_that_stay(Sizes shape, const Fact& next) {
  if (next.rank() != std::ssize(shape)) return std::nullopt;
  for (int64_t axis = 0; axis < next.rank(); ++axis) {
    if (shape[axis] != next.dim(axis)) shape[axis] = kUnknown;
  }
  return shape;
}

/// A size that the body returns as it came in is the first one at every step.
Facts loop_inputs(const NodeProto& node, const GraphProto& body, Scope& scope) {
  constexpr int kRounds = 5;  // Each gives up the sizes that the one before found to change.
  Facts facts = loop_input_types(node, scope);
  if (body.input_size() != std::ssize(facts) || body.output_size() + 1 < body.input_size()) return facts;
  facts[0] = iteration_fact(body);
  for (int at = 2; at < node.input_size(); ++at) {
    const Fact first = scope.fact(node.input(at));
    if (!first.runtimes_disagree) facts[at].shape = first.shape;
  }
  for (int round = 0; round < kRounds; ++round) {
    const Facts next = outputs_of(body, facts, scope);
    bool has_changed = false;
    for (size_t at = 2; at < facts.size(); ++at) {
      std::optional<Sizes>& shape = facts[at].shape;
      if (!shape) continue;
      const std::optional<Sizes> steady = sizes_that_stay(*shape, next[at - 1]);
      has_changed |= std::exchange(shape, steady) != steady;
    }
    if (!has_changed) return facts;
  }
  return loop_input_types(node, scope);
}

/// After no step at all, a runtime can only go by the shape that the body declares.
std::optional<Sizes> stacked_shape(const Fact& step, const ValueInfoProto& info, const Size& steps) {
  const Fact declared = declared_fact(info);
  const bool has_a_step = steps.if_known() > 0;
  if (!step.shape || step.runtimes_disagree || (!has_a_step && declared.rank() != step.rank())) return std::nullopt;
  Sizes shape{steps};
  for (int64_t axis = 0; axis < step.rank(); ++axis) {
    shape.push_back(has_a_step || declared.dim(axis) == step.dim(axis) ? step.dim(axis) : kUnknown);
  }
  return shape;
}

Facts infer_loop(const NodeProto& node, Scope& scope) {
  const GraphProto& body = graph_attribute(node, "body");
  // Finding the states' shapes takes several rounds, which would multiply in nested Loops.
  Facts inputs = has_op(body.node(), "Loop") ? loop_input_types(node, scope) : loop_inputs(node, body, scope);
  if (body.input_size() > 1 && declared_fact(body.input(1)).rank() == 0 && scope.fact(input_of(node, 1)).rank() < 1) {
    inputs[1] = {Type::boolean, Sizes(), Sizes{1}};  // The condition is true, or the body would not run.
  }
  const Facts outputs = outputs_of(body, inputs, scope);
  const bool starts = input_of(node, 1).empty() || scope.fact(node.input(1)).only_element() == 1;
  const bool runs_all_steps = starts && !outputs.empty() && outputs[0].only_element() == 1;
  const Size steps = runs_all_steps ? scope.fact(input_of(node, 0)).only_element() : kUnknown;
  Facts facts;
  for (int at = 1; at < std::ssize(outputs); ++at) {
    const bool is_state = at + 1 < std::ssize(inputs);
    facts.push_back({.type = outputs[at].type,
                     .shape = is_state ? inputs[at + 1].shape : stacked_shape(outputs[at], body.output(at), steps),
                     .runtimes_disagree = outputs[at].runtimes_disagree});
  }
  return facts;
}

/// ONNX's inference does no arithmetic on symbols, and loses one even in a Slice from start to end, which PyTorch
/// writes for each ":". At opset 10 it keeps one in any Slice, which is wrong.
void restore_symbolic_sizes(const NodeProto& node, const Facts& inputs, Scope& scope, Sizes& shape) {
  const auto size_at = [&](int64_t axis) -> Size& { return shape[checked_axis(axis, std::ssize(shape))]; };
  for (const AxisSlice& slice : read_slice(node, scope)) {
    if (!is_known(slice.axis)) continue;
    const Size size = inputs[0].dim(slice.axis.number());
    if (!is_known(size)) size_at(slice.axis.number()) = slice.takes_all(size) || slice.reverses_all() ? size : kUnknown;
  }
  const int64_t axis = int_attribute(node, "axis", 0);
  if (is_op(node, "Concat") && !is_known(size_at(axis))) {
    size_at(axis) = 0;
    for (const Fact& input : inputs) size_at(axis) = size_at(axis) + input.dim(axis);
  }
}

Facts infer_plain(const NodeProto& node, Scope& scope) {
  Facts inputs;
  inputs.reserve(node.input_size());
  for (const std::string& input : node.input()) inputs.push_back(scope.fact(input));
  Facts facts = infer_by_schema(node, inputs, scope);
  facts.resize(std::max(node.output_size(), 1));
  std::optional<Sizes>& shape = facts[0].shape;
  if (std::optional<Sizes> given = shape_from_operand(node, inputs)) shape = std::move(given);
  if (shape && !inputs.empty()) restore_symbolic_sizes(node, inputs, scope, *shape);
  const std::vector<Content> contents = infer_content(node, inputs, scope);
  for (size_t at = 0; at < std::min(contents.size(), facts.size()); ++at) {
    facts[at].shape = sizes_of(contents[at].shape);
    if (facts[at].is_small()) facts[at].content = contents[at].elements;
  }
  for (Fact& fact : facts) forget_sizes_that_runtimes_disagree_on(node, scope, fact);
  return facts;
}

Fact infer_constant(const NodeProto& node, Scope& scope) {
  if (const std::optional<Tensor> constant = scope.constant(output_of(node, 0))) return fact_of(*constant);
  if (const AttributeProto* sparse = find_attribute(node, "sparse_value")) return fact_of(sparse->sparse_tensor());
  const AttributeProto* value = find_attribute(node, "value");
  return value != nullptr ? Fact{type_of(value->t()), sizes_of(shape_of(value->t()))} : infer_plain(node, scope)[0];
}

Facts infer_call(const NodeProto& call, const FunctionProto& function, Scope& scope) {
  Editor& editor = scope.editor();
  if (scope.depth() > 2 * kMaxNesting || !editor.reserve_function_nodes(count_nodes(function.node()))) return {};
  if (const int own = opset_of(function.opset_import()); own != 0 && own != editor.opset()) {
    for_each_node(function.node(), [&](const NodeProto& node) {
      if (changes_form(node, own, editor.opset())) fail("it has another meaning at the model's opset");
    });
  }
  GraphProto body;
  *body.mutable_node() = function.node();
  pass_attributes(call, function, *body.mutable_node());
  Facts arguments;
  Renames absent;
  for (int at = 0; at < function.input_size(); ++at) {
    body.add_input()->set_name(function.input(at));
    arguments.push_back(scope.fact(input_of(call, at)));
    if (input_of(call, at).empty()) absent[function.input(at)] = "";
  }
  for (NodeProto& node : *body.mutable_node()) rename_values(node, absent);
  for (const std::string& output : function.output()) body.add_output()->set_name(output);
  sort_nodes(body);
  // A function sees nothing around its call, and a body that tried to could ask for the call's own output.
  NodeProto holder;
  set_attribute(holder, graph_attr("body", std::move(body)));
  if (!reads(holder).empty()) fail("it reads a value that it does not define");
  return outputs_of(graph_attribute(holder, "body"), arguments, scope);
}

/// An ArrayFeatureExtractor picks places of the last axis. Runtimes differ on the rank that it gives for a vector.
Fact infer_picked_features(const NodeProto& node, Scope& scope) {
  const Fact& data = scope.fact(input_of(node, 0));
  const std::optional<Sizes> indices = scope.fact(input_of(node, 1)).shape;
  Fact result{.type = data.type, .shape = data.rank() > 1 ? data.shape : std::nullopt};
  if (result.shape) result.shape->back() = indices ? product_of(*indices) : kUnknown;
  return result;
}

Facts infer_by_kind(const NodeProto& node, Scope& scope) {
  if (is_op(node, "If")) return infer_if(node, scope);
  if (is_op(node, "Loop")) return infer_loop(node, scope);
  if (is_op(node, "Scan")) return infer_scan(node, scope);
  if (is_op(node, "Constant")) return {infer_constant(node, scope)};
  if (node.domain() == "ai.onnx.ml" && node.op_type() == "ArrayFeatureExtractor") {
    return {infer_picked_features(node, scope)};
  }
  const FunctionProto* callee =
      is_standard_domain(node.domain()) ? nullptr : callee_of(node, scope.editor().model().proto);
  return callee != nullptr ? infer_call(node, *callee, scope) : infer_plain(node, scope);
}

}  // namespace

std::vector<Fact> infer(const NodeProto& node, Scope& scope) {
  Facts facts;
  try {
    facts = infer_by_kind(node, scope);
  } catch (const InputError&) {
    return {};  // Perhaps in a branch that never runs.
  }
  facts.resize(node.output_size());
  if (std::ranges::any_of(node.input(), [&](const std::string& input) { return scope.runtimes_disagree(input); })) {
    for (Fact& fact : facts) fact.runtimes_disagree = true;
  }
  return facts;
}

Size scan_length(const NodeProto& scan, Scope& scope) {
  const int64_t states = scan_states(scan);
  Size length;
  for (auto at = static_cast<int>(states); at < scan.input_size(); ++at) {
    const Size own = scope.fact(scan.input(at)).dim(listed_int(scan, "scan_input_axes", at - states));
    if (all_known({own, length}) && own != length) {
      fail("its inputs differ in length: {}, {}", length.number(), own.number());
    }
    if (is_known(own) || length == kUnknown) length = own;
  }
  return length;
}

Fact iteration_fact(const GraphProto& loop_body) {
  return {Type::int64, Sizes(declared_fact(loop_body.input(0)).rank() > 0 ? 1 : 0, 1)};
}

std::vector<Fact> subgraph_inputs(const NodeProto& node, Scope& scope) {
  Facts facts;
  if (const AttributeProto* body = is_op(node, "Loop") ? find_attribute(node, "body") : nullptr) {
    return loop_inputs(node, body->g(), scope);
  }
  if (is_op(node, "Scan") && scope.editor().opset() >= 9) {
    const int64_t scanned = std::clamp<int64_t>(int_attribute(node, "num_scan_inputs", 0), 0, node.input_size());
    for (int at = 0; at < node.input_size(); ++at) {
      const Fact whole = scope.fact(node.input(at));
      const int64_t place = at - (node.input_size() - scanned);
      facts.push_back(place < 0
                          ? Fact{.type = whole.type, .shape = whole.shape, .runtimes_disagree = whole.runtimes_disagree}
                          : whole.step(listed_int(node, "scan_input_axes", place)));
    }
  }
  return facts;
}

}  // namespace onnx_rewrite
