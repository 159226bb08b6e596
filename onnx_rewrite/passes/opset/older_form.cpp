// Most versions of an operator only add element types, add an attribute whose default is the old behaviour, or turn an
// attribute into an input. Those changes are undone from the schemas. The others are in `changed_meaning` and
// `rewrite_attributes`.

#include "onnx_rewrite/passes/opset/older_form.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/schema.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/operators/opset_changes.hpp"
#include "onnx_rewrite/operators/window.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"

namespace onnx_rewrite {
namespace {

bool is_negative_number(int64_t number) { return number < 0; }

Obstacle lacks(bool is_used, std::string_view what) {
  return is_used ? Obstacle(decline("it has no {} there", what)) : std::nullopt;
}

NodeProto without_subgraphs(const NodeProto& node) {
  if (subgraphs(node).empty()) return node;
  NodeProto shell = make_node(node.op_type(), {node.input().begin(), node.input().end()}, "");
  *shell.mutable_output() = node.output();
  for (const AttributeProto& attribute : node.attribute()) {
    *shell.add_attribute() = attribute.has_g() ? graph_attr(attribute.name(), {}) : attribute;
  }
  return shell;
}

bool branches_differ_in_shape(const NodeProto& node, Scope& scope) {
  std::vector<std::vector<Fact>> outputs;
  for (const GraphProto* branch : subgraphs(node)) {
    Scope inner(scope, *branch, {});
    outputs.emplace_back();
    for (const ValueInfoProto& output : branch->output()) {
      const Fact inferred = inner.fact(output.name());
      outputs.back().push_back(inferred.shape ? inferred : declared_fact(output));
    }
  }
  const auto agree = [](const Fact& a, const Fact& b) { return !b.shape || a.allows(*b.shape); };
  return outputs.size() == 2 && !std::ranges::equal(outputs[0], outputs[1], agree);
}

class Lowering {
 public:
  Lowering(const NodeProto& node, Scope& scope, int to)
      : node_(without_subgraphs(node)), scope_(scope), from_(scope.editor().opset()), to_(to) {}

  OrDeclined<NodeProto> run() {
    if (const Obstacle obstacle = changed_meaning()) return *obstacle;
    if (const Obstacle obstacle = rewrite_attributes()) return *obstacle;
    const OperatorForm* newer = form_of(node_.op_type(), from_);
    const OperatorForm* older = form_of(node_.op_type(), to_);
    if (older == nullptr || newer == nullptr) return decline("the operator does not exist there");
    if (const Obstacle obstacle = match_attributes(*newer, *older)) return *obstacle;
    if (const Obstacle obstacle = inputs_to_attributes(*newer, *older)) return *obstacle;
    if (const Obstacle obstacle = count_axes_from_the_first()) return *obstacle;
    if (const std::optional<std::string> fault = schema_fault(node_, scope_, to_)) return Declined{*fault};
    return std::move(node_);
  }

 private:
  bool crosses(int opset) const { return to_ < opset && opset <= from_; }
  bool crosses(std::initializer_list<std::string_view> op_types, int opset) const {
    return is_any_op(node_, op_types) && crosses(opset);
  }
  Fact input(int index) { return scope_.fact(input_of(node_, index)); }
  std::optional<Tensor> constant(int index) { return scope_.constant(input_of(node_, index)); }
  bool is_set(std::string_view name) const { return int_attribute(node_, name, 0) != 0; }
  std::string text(std::string_view name, const std::string& fallback = "") const {
    return string_attribute(node_, name, fallback);
  }

  Obstacle changed_meaning() {
    if (Obstacle obstacle = changes_meaning({node_, scope_}, {to_, from_})) return obstacle;
    if (crosses({"Dropout"}, 12) || crosses({"OneHot"}, 11)) return decline("it has another meaning there");
    if (crosses({"AveragePool", "LpPool", "MaxPool"}, 22) && may_start_past_the_data()) {
      return decline("a last window that starts in the padding counts there");
    }
    if (is_op(node_, "Clip")) return changed_meaning_of_clip();
    if (crosses({"LogSoftmax", "Softmax"}, 13)) {
      const int64_t axis = int_attribute(node_, "axis", -1);
      return lacks(axis != -1 && axis != std::max<int64_t>(input(0).rank(), 0) - 1, "single axis but the last");
    }
    if (crosses({"Max", "Mean", "Min", "Sum"}, 8)) {
      const auto differs = [&](const std::string& name) { return scope_.fact(name).shape != input(0).shape; };
      return lacks(node_.input_size() > 1 && (!input(0).shape || std::ranges::any_of(node_.input(), differs)),
                   "broadcasting");
    }
    if (crosses({"Gather"}, 11)) {
      const std::optional<Tensor> indices = constant(1);
      return lacks(indices && std::ranges::any_of(to_ints(*indices), is_negative_number), "negative indices");
    }
    if (crosses({"ConvTranspose"}, 11)) {
      return lacks(pads_to_same(node_) || find_attribute(node_, "output_shape") != nullptr, "such padding");
    }
    if (crosses({"BatchNormalization"}, 14)) return lacks(node_.output_size() > 1, "such outputs");
    if (crosses({"Pad"}, 19)) return lacks(text("mode") == "wrap", "wrap mode");
    if (crosses({"ScatterElements", "ScatterND"}, 18)) {
      return lacks(text("reduction") == "max" || text("reduction") == "min", "such reduction");
    }
    if (crosses({"Scan"}, 11)) {
      const auto counts_back = [](const AttributeProto& list) {
        return std::ranges::any_of(list.ints(), is_negative_number);
      };
      return lacks(std::ranges::any_of(node_.attribute(), counts_back), "negative axes");
    }
    return std::nullopt;
  }

  Obstacle changed_meaning_of_clip() {
    const bool lacks_a_bound = input_of(node_, 1).empty() || input_of(node_, 2).empty();
    if (crosses(12) && input(0).type == Type::float16 && lacks_a_bound) {
      return decline("a bound that is left out has another value there");
    }
    const std::optional<Tensor> low = constant(1);
    const std::optional<Tensor> high = constant(2);
    return lacks(crosses(11) && low && high && to_reals(*low) > to_reals(*high), "min above its max");
  }

  Obstacle rewrite_attributes() {
    if (crosses({"DequantizeLinear", "QuantizeLinear"}, 13)) {
      remove_attribute(node_, "axis");
      return lacks(input(1).rank() != 0 && input(1).shape != Sizes{1}, "scale for each channel");
    }
    if (crosses({"RoiAlign"}, 16)) {
      const bool is_old = text("coordinate_transformation_mode") == "output_half_pixel";
      remove_attribute(node_, "coordinate_transformation_mode");
      return lacks(!is_old, "half_pixel mode");
    }
    if (crosses({"GridSample"}, 20)) {
      const std::string mode = text("mode", "linear");
      set_attribute(node_, string_attr("mode", mode == "nearest" ? mode : "bi" + mode));
      return lacks(input(0).rank() != 4, "other rank than 4");
    }
    if (crosses({"DFT"}, 20) && input_of(node_, 2).empty()) set_attribute(node_, int_attr("axis", -2));
    return is_op(node_, "Resize") ? lower_resize() : std::nullopt;
  }

  /// Whether rounding up may give a pool one more window, which holds no data.
  bool may_start_past_the_data() {
    const int64_t axes = std::ssize(ints_attribute(node_, "kernel_shape").value_or(Ints()));
    return is_set("ceil_mode") && std::ranges::any_of(first_numbers(axes), [&](int64_t at) {
             const Window window = read_window(node_, 2 + at);
             const std::optional<int64_t> reach = (window.extent() - window.pad_after).if_known();  // Into the data.
             const std::optional<int64_t> room =
                 (input(0).dim(2 + at) + window.pad_before - reach.value_or(0)).if_known();
             const int64_t stride = window.stride;
             return !reach || (room ? (stride - (*room % stride)) % stride : stride - 1) >= *reach;
           });
  }

  Obstacle lower_resize() {
    const std::string coordinates = text("coordinate_transformation_mode", from_ < 11 ? "asymmetric" : "half_pixel");
    if (crosses(19) && coordinates == "half_pixel_symmetric") return decline("it has no {} there", coordinates);
    if (to_ >= 11) {
      for (int at = 1; at < 3 && to_ < 13; ++at) {
        const Tensor nothing = real_tensor(Type::float32, {}, {0});
        if (input_of(node_, at).empty()) set_input(node_, at, scope_.editor().constants().add(nothing, "empty"));
      }
      return std::nullopt;
    }
    const int place = from_ < 11 ? 1 : 2;
    const std::optional<Tensor> scales = constant(place);
    const std::string mode = text("mode", "nearest");
    const bool enlarges = scales && scales->size() == input(0).rank() && find_attribute(node_, "axes") == nullptr &&
                          std::ranges::all_of(to_reals(*scales), [](double scale) { return scale >= 1; });
    const bool rounds_down = from_ < 11 || text("nearest_mode") == "floor";
    if (!enlarges || coordinates != "asymmetric" || !(mode == "linear" || (mode == "nearest" && rounds_down))) {
      return decline("there it only enlarges by constant scales, from the first corner");
    }
    NodeProto old =
        make_node(to_ < 10 ? "Upsample" : "Resize", {node_.input(0), node_.input(place)}, output_of(node_, 0));
    old.set_name(node_.name());
    set_attribute(old, string_attr("mode", mode));
    node_ = std::move(old);
    from_ = std::max(to_, 9);
    return std::nullopt;
  }

  Obstacle match_attributes(const OperatorForm& newer, const OperatorForm& older) {
    for (const auto& [name, standard] : newer.attributes) {
      const AttributeProto* given = find_attribute(node_, name);
      if (const auto old = older.attributes.find(name); old != older.attributes.end()) {
        if (given == nullptr && standard.value && !old->second.is_default(*standard.value)) {
          set_attribute(node_, *standard.value);
        }
      } else if (given != nullptr) {
        const bool is_ones = name == "dilations" && std::ranges::count(given->ints(), 1) == given->ints_size();
        if (!standard.is_default(*given) && !is_ones) return decline("it has no attribute {} there", name);
        remove_attribute(node_, name);
      }
    }
    return std::nullopt;
  }

  Obstacle inputs_to_attributes(const OperatorForm& newer, const OperatorForm& older) {
    static const Renames old_names{{"constant_value", "value"}, {"K", "k"}};
    while (node_.input_size() > std::ssize(older.inputs) && newer.inputs.size() > older.inputs.size()) {
      const int last = node_.input_size() - 1;
      if (last >= std::ssize(newer.inputs)) return decline("it has too many inputs");
      if (!node_.input(last).empty()) {
        if (Obstacle obstacle = to_attribute(last, renamed(newer.inputs[last], old_names), older)) return obstacle;
      }
      node_.mutable_input()->RemoveLast();
    }
    return std::nullopt;
  }

  Obstacle to_attribute(int index, const std::string& name, const OperatorForm& older) {
    const std::optional<Tensor> value = constant(index);
    if (name == "steps" && value && to_ints(*value) == Ints(value->size(), 1)) return std::nullopt;
    const auto attribute = older.attributes.find(name);
    if (attribute == older.attributes.end()) return decline("it has no input {} there", name);
    if (!value) return decline("its {} must be constant there", name);
    if (value->size() == 0 && node_.op_type().starts_with("Reduce")) return std::nullopt;  // All axes.
    const std::vector<double> reals = to_reals(*value);
    const std::vector<float> floats(reals.begin(), reals.end());
    const AttributeProto::AttributeType type = attribute->second.type;
    const bool is_list = type == AttributeProto::INTS || type == AttributeProto::FLOATS;
    const bool is_real = type == AttributeProto::FLOAT || type == AttributeProto::FLOATS;
    if (reals.empty() || (!is_list && reals.size() > 1) || (is_real && !std::ranges::equal(reals, floats))) {
      return decline("its {} does not fit an attribute", name);
    }
    if (is_real) {
      set_attribute(node_, is_list ? floats_attr(name, floats) : float_attr(name, floats[0]));
    } else {
      set_attribute(node_, is_list ? ints_attr(name, to_ints(*value)) : int_attr(name, to_ints(*value)[0]));
    }
    return std::nullopt;
  }

  /// Negative axes came with opset 11.
  Obstacle count_axes_from_the_first() {
    for (AttributeProto& attribute : *node_.mutable_attribute()) {
      if (!crosses(11) || (attribute.name() != "axis" && attribute.name() != "axes")) continue;
      if (attribute.i() >= 0 && std::ranges::none_of(attribute.ints(), is_negative_number)) continue;
      const int64_t rank = (is_op(node_, "Unsqueeze") ? scope_.fact(output_of(node_, 0)) : input(0)).rank();
      if (rank < 0) return decline("it has no negative axes there, and its rank is unknown");
      if (attribute.i() < 0) attribute.set_i(attribute.i() + rank);
      for (int64_t& axis : *attribute.mutable_ints()) axis += axis < 0 ? rank : 0;
    }
    return std::nullopt;
  }

  NodeProto node_;
  Scope& scope_;
  int from_;
  int to_;
};

}  // namespace

OrDeclined<NodeProto> older_form(const NodeProto& node, Scope& scope, int opset) {
  if (is_op(node, "If") && opset < 11 && scope.editor().opset() >= 11 && branches_differ_in_shape(node, scope)) {
    return decline("its branches must give the same shapes there");
  }
  if (is_op(node, "Loop") && opset < 11 && node.input_size() < 3) return decline("it must carry a state there");
  return Lowering(node, scope, opset).run();
}

}  // namespace onnx_rewrite
