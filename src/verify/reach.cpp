#include "src/verify/reach.hpp"

#include <algorithm>
#include <cmath>

#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/passes/inline_functions.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/layer/layer.hpp"

namespace scanify {
namespace {

/// The sizes are inferred for this many pieces and for twice as many. An axis that grows runs along time.
constexpr int64_t kManyPieces = 4096;

/// How far a node reads along one axis of its first input.
struct Window {
  std::string label;
  Size size;
  double extent;  // NaN if unknown.
};

struct Windows {
  std::vector<Window> all;
  std::vector<std::pair<std::string, Sizes>> outputs;  // The label of each node, and its first output's shape.
};

double real(const Size& size) { return is_known(size) ? static_cast<double>(size.number()) : NAN; }

double largest_in(const std::optional<Ints>& numbers) {
  if (!numbers) return NAN;
  double largest = 0;
  for (const int64_t number : *numbers) largest = std::max(largest, std::abs(real(number)));
  return largest;
}

double kernel_extent(const NodeProto& node, int64_t axis, Scope& scope) {
  if (axis < 2) return 0;
  const int64_t listed = listed_int(node, "kernel_shape", axis - 2);
  const Size kernel = listed > 0 ? listed : scope.fact(input_of(node, is_op(node, "QLinearConv") ? 3 : 1)).dim(axis);
  const double dilation = std::max(real(listed_int(node, "dilations", axis - 2)), 1.0);
  return ((real(kernel) - 1) * dilation) + real(listed_int(node, "pads", axis - 2));
}

double extent_of(const NodeProto& node, int64_t axis, Scope& scope) {
  const Fact data = scope.fact(input_of(node, 0));
  if (is_any_op(node, {"Conv", "ConvInteger", "ConvTranspose", "QLinearConv", "AveragePool", "LpPool", "MaxPool"})) {
    return kernel_extent(node, axis, scope);
  }
  if (is_op(node, "Pad")) {
    return largest_in(node.input_size() > 1 ? scope.fact(node.input(1)).fixed_content() : ints_attribute(node, "pads"));
  }
  if (is_any_op(node, {"Slice", "Split"})) return real(data.dim(axis)) - real(scope.fact(output_of(node, 0)).dim(axis));
  if (is_op(node, "Gather")) {
    const int64_t along = int_attribute(node, "axis", 0);
    return along == axis || along + data.rank() == axis ? largest_in(scope.fact(input_of(node, 1)).fixed_content()) : 0;
  }
  const bool is_opaque =
      (!is_standard_domain(node.domain()) && !is_layer(node)) ||
      is_any_op(node, {"Attention", "DeformConv", "GatherElements", "GatherND", "GridSample", "Scatter",
                       "ScatterElements", "ScatterND", "SplitToSequence", "STFT", "Trilu"});
  return is_opaque ? NAN : 0;
}

Windows windows_of(Model model, const std::map<std::string, Piece>& inputs, int64_t pieces) {
  raise_to_ir_4(model.proto);
  std::map<std::string, Shape> shapes;
  for (const auto& [name, piece] : inputs) {
    Shape& shape = shapes[name] = piece.shape;
    if (piece.time_axis) shape[*piece.time_axis] *= pieces;
  }
  fix_inputs(*model.proto.mutable_graph(), {}, shapes, {});
  Editor editor(model);
  inline_functions(editor, [](const NodeProto& /*node*/) { return true; });
  Windows windows;
  visit_nodes(editor, [&](const Site& site) {
    // With no shape, three axes of unknown size stand for any.
    const Sizes shape = site.graph.fact(input_of(site.node, 0)).shape.value_or(Sizes(3));
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      windows.all.push_back({label_of(site.node), shape[axis], extent_of(site.node, axis, site.graph)});
    }
    windows.outputs.emplace_back(label_of(site.node), site.graph.fact(output_of(site.node, 0)).shape.value_or(Sizes()));
  });
  return windows;
}

/// A value with two axes of time, as attention has, relates each step to any other.
Obstacle two_time_axes(const Windows& shorter, const Windows& longer) {
  for (size_t at = 0; at < shorter.outputs.size(); ++at) {
    const auto& [label, before] = shorter.outputs[at];
    const Sizes& after = longer.outputs[at].second;
    int growing = 0;
    for (size_t axis = 0; axis < std::min(before.size(), after.size()); ++axis) {
      growing += static_cast<int>(real(after[axis]) > real(before[axis]));
    }
    if (growing > 1) return decline("there is no telling how far back {} looks", quote(label));
  }
  return std::nullopt;
}

}  // namespace

OrDeclined<double> reach_in_pieces(const Model& model, const std::map<std::string, Piece>& inputs) {
  const Windows in_shorter = windows_of(model, inputs, kManyPieces);
  const Windows in_longer = windows_of(model, inputs, 2 * kManyPieces);
  const std::vector<Window>& shorter = in_shorter.all;
  const std::vector<Window>& longer = in_longer.all;
  if (shorter.size() != longer.size()) return decline("the ranks of its values depend on the length");
  if (const Obstacle obstacle = two_time_axes(in_shorter, in_longer)) return *obstacle;
  double reach = 0;
  for (size_t at = 0; at < shorter.size(); ++at) {
    const double steps_per_piece = std::abs(real(longer[at].size) - real(shorter[at].size)) / kManyPieces;
    // What a strided Slice leaves out grows with the length. Only the rest of it is a delay.
    const double extent = std::abs((2 * shorter[at].extent) - longer[at].extent);
    if (steps_per_piece == 0 || extent == 0) continue;
    reach += extent / steps_per_piece;
    if (std::isnan(reach)) return decline("there is no telling how far back {} looks", quote(shorter[at].label));
  }
  return reach;
}

}  // namespace scanify
