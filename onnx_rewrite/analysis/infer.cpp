#include "onnx_rewrite/analysis/infer.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/content.hpp"
#include "onnx_rewrite/analysis/disputes.hpp"
#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/analysis/slice.hpp"
#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/graph/functions.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/order.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "onnx_rewrite/tensor/tensor_proto.hpp"

namespace onnx_rewrite {
namespace {

using Facts = std::vector<Fact>;

/// The size that -1 stands for when `from` is reshaped to `others` and it.
int64_t remaining_size(Shape from, const Shape& others) {
  Shape divisors;
  for (const int64_t dim : others) {
    if (const auto same = std::ranges::find(from, dim); same != from.end()) {
      from.erase(same);
    } else {
      divisors.push_back(dim);
    }
  }
  const auto symbols = std::ranges::partition(from, is_known).begin();
  const int64_t whole = element_count({from.begin(), symbols}).value_or(0);
  const int64_t part = element_count(divisors).value_or(0);
  if (whole == 0 || part == 0 || whole % part != 0) return kUnknown;
  if (symbols == from.end()) return whole / part;
  return whole == part && symbols + 1 == from.end() ? *symbols : kUnknown;
}

Shape reshaped(const NodeProto& node, const Fact& data, Shape shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && int_attribute(node, "allowzero", 0) == 0) shape[axis] = data.dim(axis);
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end() && data.shape) {
    *open = 1;
    *open = remaining_size(*data.shape, shape);
  }
  return shape;
}

Shape expanded(Shape a, Shape b) {
  if (a.size() < b.size()) a.swap(b);
  const auto shared = a.end() - std::ssize(b);
  std::ranges::transform(b.begin(), b.end(), shared, a.end(), shared, [](int64_t x, int64_t y) {
    if (x == 1 || x == y) return y;
    if (y == 1 || is_known(x)) return x;
    return is_known(y) ? y : kUnknown;
  });
  return a;
}

/// For the operators that read a shape from an operand, in which ONNX's inference sees no symbols.
std::optional<Shape> commanded_shape(const NodeProto& node, const Facts& inputs) {
  if (inputs.empty() || !is_any_op(node, {"Reshape", "Expand", "Tile", "ConstantOfShape"})) return std::nullopt;
  const Fact& data = inputs.front();
  const Fact& operand = inputs.back();
  const int64_t rank = operand.dim(0);
  if (rank < 0 || rank > kMaxContent) return std::nullopt;
  Shape shape = operand.content ? to_ints(*operand.content) : Shape(rank, kUnknown);
  if (is_op(node, "ConstantOfShape")) return shape;
  if (is_op(node, "Reshape")) return reshaped(node, data, shape);
  if (!data.shape) return std::nullopt;
  if (is_op(node, "Expand")) return expanded(*data.shape, shape);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) shape[axis] = product(shape[axis], data.dim(axis));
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
  const int64_t condition = scope.fact(input_of(node, 0)).number();
  if (is_known(condition)) return branch(condition != 0 ? "then_branch" : "else_branch");
  Facts facts = branch("then_branch");
  const Facts others = branch("else_branch");
  facts.resize(others.size());
  for (size_t at = 0; at < facts.size(); ++at) {
    std::optional<Shape>& shape = facts[at].shape;
    const std::optional<Shape>& other = others[at].shape;
    facts[at].content.reset();
    facts[at].item.reset();
    facts[at].is_disputed = facts[at].is_disputed || others[at].is_disputed;
    if (shape && other && shape->size() == other->size()) {
      std::ranges::transform(*shape, *other, shape->begin(),
                             [](int64_t a, int64_t b) { return a == b ? a : kUnknown; });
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
  if (scope.editor().opset() < 9) return {};  // It had a batch axis then.
  const int64_t states = scan_states(node);
  const int64_t length = scan_length(node, scope);
  Facts facts = outputs_of(graph_attribute(node, "body"), subgraph_inputs(node, scope), scope);
  for (int at = 0; at < std::ssize(facts); ++at) {
    std::optional<Shape>& shape = facts[at].shape;
    facts[at].content.reset();
    if (at < states) {
      shape = scope.fact(node.input(at)).shape;
    } else if (shape) {
      const int64_t axis = checked_axis(listed_int(node, "scan_output_axes", at - states), std::ssize(*shape) + 1);
      shape->insert(shape->begin() + axis, length);
    }
  }
  return facts;
}

/// A Loop's state may change its shape, so only the types are known.
Facts infer_loop(const NodeProto& node, Scope& scope) {
  const Facts outputs = outputs_of(graph_attribute(node, "body"), subgraph_inputs(node, scope), scope);
  Facts facts;
  for (size_t at = 1; at < outputs.size(); ++at) {
    facts.push_back({.type = outputs[at].type, .is_disputed = outputs[at].is_disputed});
  }
  return facts;
}

/// PyTorch slices an axis from start to end for each ":", and ONNX's inference loses its symbol.
void keep_whole_axes(const NodeProto& node, Scope& scope, Fact& fact) {
  if (!fact.shape) return;
  Shape& shape = *fact.shape;
  for (const AxisSlice& slice : axis_slices(node, scope)) {
    const int64_t size = scope.fact(input_of(node, 0)).dim(slice.axis);
    if (slice.takes_all(size)) shape[checked_axis(slice.axis, std::ssize(shape))] = size;
  }
}

Facts infer_plain(const NodeProto& node, Scope& scope) {
  Facts inputs;
  for (const std::string& input : node.input()) inputs.push_back(scope.fact(input));
  Facts facts = infer_by_schema(node, inputs, scope);
  facts.resize(std::max(node.output_size(), 1));
  if (std::optional<Shape> shape = commanded_shape(node, inputs)) facts[0].shape = std::move(shape);
  keep_whole_axes(node, scope, facts[0]);
  const std::vector<Tensor> contents = infer_content(node, inputs, scope.editor());
  for (size_t at = 0; at < std::min(contents.size(), facts.size()); ++at) {
    facts[at].shape = contents[at].shape();
    if (contents[at].size() <= kMaxContent) facts[at].content = contents[at];
  }
  for (Fact& fact : facts) forget_disputed_sizes(node, scope, fact);
  return facts;
}

Fact infer_constant(const NodeProto& node, Scope& scope) {
  if (const std::optional<Tensor> constant = scope.constant(output_of(node, 0))) return fact_of(*constant);
  if (const AttributeProto* sparse = find_attribute(node, "sparse_value")) return fact_of(sparse->sparse_tensor());
  const AttributeProto* value = find_attribute(node, "value");
  return value != nullptr ? Fact{type_of(value->t()), shape_of(value->t())} : infer_plain(node, scope)[0];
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

Facts infer_by_kind(const NodeProto& node, Scope& scope) {
  if (is_op(node, "If")) return infer_if(node, scope);
  if (is_op(node, "Loop")) return infer_loop(node, scope);
  if (is_op(node, "Scan")) return infer_scan(node, scope);
  if (is_op(node, "Constant")) return {infer_constant(node, scope)};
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
  if (std::ranges::any_of(node.input(), [&](const std::string& input) { return scope.is_disputed(input); })) {
    for (Fact& fact : facts) fact.is_disputed = true;
  }
  return facts;
}

int64_t scan_length(const NodeProto& scan, Scope& scope) {
  const int64_t states = scan_states(scan);
  Ints lengths;
  for (auto at = static_cast<int>(states); at < scan.input_size(); ++at) {
    lengths.push_back(scope.fact(scan.input(at)).dim(listed_int(scan, "scan_input_axes", at - states)));
  }
  const auto known = std::ranges::find_if(lengths, is_known);
  return known != lengths.end() ? *known : lengths[0];
}

std::vector<Fact> subgraph_inputs(const NodeProto& node, Scope& scope) {
  Facts facts;
  if (is_op(node, "Loop")) {
    facts = {{Type::int64}, {Type::boolean}};
    for (int at = 2; at < node.input_size(); ++at) facts.push_back({scope.fact(node.input(at)).type});
  } else if (is_op(node, "Scan") && scope.editor().opset() >= 9) {
    const int64_t scanned = std::clamp<int64_t>(int_attribute(node, "num_scan_inputs", 0), 0, node.input_size());
    for (int at = 0; at < node.input_size(); ++at) {
      const Fact whole = scope.fact(node.input(at));
      const int64_t place = at - (node.input_size() - scanned);
      facts.push_back(place < 0 ? Fact{.type = whole.type, .shape = whole.shape, .is_disputed = whole.is_disputed}
                                : whole.element(listed_int(node, "scan_input_axes", place)));
    }
  }
  return facts;
}

}  // namespace onnx_rewrite
