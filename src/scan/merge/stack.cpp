#include <algorithm>

#include "onnx_rewrite/factory/take.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "src/scan/body.hpp"
#include "src/scan/merge/merge.hpp"
#include "src/scan/products.hpp"

namespace scanify {
namespace {

/// The body is the first Scan's, under its own names.
class Stacker {
 public:
  Stacker(const std::vector<Scan>& scans, NodeFactory& outer)
      : scans_(scans), first_(scans[0]), outer_(outer), varying_(varying_names(first_)) {}

  Scan run() {
    Scan all;
    all.steps = first_.steps;
    for (size_t at = 0; at < first_.states.size(); ++at) all.states.push_back(stacked_state(at));
    for (size_t at = 0; at < first_.inputs.size(); ++at) {
      const Names wholes = each([&](const Scan& scan) { return scan.inputs[at].whole; });
      all.inputs.push_back({outer_.name_of(stack(wholes, 1)), first_.inputs[at].step, widened(first_.inputs[at].fact)});
    }
    for (size_t at = 0; at < first_.outputs.size(); ++at) {
      Scan::ScannedTensor output{.step = first_.outputs[at].step, .fact = widened(first_.outputs[at].fact)};
      output.whole = unstacked("all_steps", all.fact_of_all_steps(output), 1,
                               each([&](const Scan& scan) { return scan.outputs[at].whole; }));
      all.outputs.push_back(output);
    }
    for (int at = 0; at < first_.body.size(); ++at) add_node(at, all.body);
    return all;
  }

 private:
  using Names = std::vector<std::string>;

  Names each(const std::function<std::string(const Scan&)>& name_in) const {
    Names names;
    for (const Scan& scan : scans_) names.push_back(name_in(scan));
    return names;
  }

  Fact widened(const Fact& fact) const {
    Sizes shape = fact.shape.value_or(Sizes());
    shape.emplace(shape.begin(), std::ssize(scans_));
    return {fact.type, shape};
  }

  /// Stacks the values along a new axis, which `added` more axes of size 1 follow.
  Value stack(const Names& names, int64_t axis, int64_t added = 0) {
    Ints axes = first_numbers(1 + added);
    for (int64_t& place : axes) place += axis;
    Values parts;
    for (const std::string& name : names) parts.push_back(outer_.unsqueeze(folded_as_stored(name, outer_), axes));
    return outer_.concat(parts, axis);
  }

  /// The name of a value whose places along the axis take these names. It is empty if they all are.
  std::string unstacked(const std::string& label, const Fact& fact, int64_t axis, const Names& names) {
    if (std::ranges::all_of(names, &std::string::empty)) return "";
    const Value all = outer_.promise(label, fact);
    const Values parts = outer_.split(all, axis, std::ssize(names));
    for (size_t at = 0; at < names.size(); ++at) outer_.bind(outer_.squeeze(parts[at], axis), names[at]);
    return all.name;
  }

  Scan::State stacked_state(size_t at) {
    Scan::State state = first_.states[at];
    state.fact = widened(state.fact);
    state.initial = outer_.name_of(stack(each([&](const Scan& scan) { return scan.states[at].initial; }), 0));
    state.last = unstacked("last", state.fact, 0, each([&](const Scan& scan) { return scan.states[at].last; }));
    return state;
  }

  /// An operand that all the Scans share is broadcast.
  Value operand(int node, int index) {
    const Names names = each([&](const Scan& scan) { return input_of(scan.body[node], index); });
    const bool is_shared = std::ranges::count(names, names[0]) == std::ssize(names);
    if (is_shared || varying_.contains(names[0])) return outer_.value(names[0]);
    return stack(names, 0, first_.states[0].fact.rank() - outer_.scope().fact(names[0]).rank());
  }

  void add_node(int at, Nodes& body) {
    NodeProto node = first_.body[at];
    for (int index = 0; index < (is_op(node, "Split") ? 1 : node.input_size()); ++index) {
      Value value = operand(at, index);
      if (index == 1 && int_attribute(node, "transB", 0) != 0) {
        if (!value.constant) value = folded_as_stored(value.name, outer_);
        value = outer_.transpose(value, outer_.fact(value).rank() == 2 ? Ints{1, 0} : Ints{0, 2, 1});
      }
      node.set_input(index, outer_.name_of(value));
    }
    if (const int64_t axis = int_attribute(node, "axis", 0); axis >= 0 && is_any_op(node, {"Concat", "Split"})) {
      set_attribute(node, int_attr("axis", axis + 1));
    }
    const std::optional<Product> product = read_product(node);
    if (!product) {
      *body.Add() = node;
      return;
    }
    const std::string rows_by_matrix = product->addend.empty() ? product->output : outer_.fresh("MatMul");
    *body.Add() = make_node("MatMul", {product->rows, product->matrix}, rows_by_matrix);
    if (!product->addend.empty()) *body.Add() = make_node("Add", {rows_by_matrix, product->addend}, product->output);
  }

  const std::vector<Scan>& scans_;
  const Scan& first_;
  NodeFactory& outer_;
  NameSet varying_;
};

}  // namespace

Scan stacked_on_a_new_axis(const std::vector<Scan>& scans, NodeFactory& outer) { return Stacker(scans, outer).run(); }

}  // namespace scanify
