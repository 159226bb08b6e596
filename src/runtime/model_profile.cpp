#include "src/runtime/model_profile.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/infer.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/operators.hpp"
#include "onnx_rewrite/passes/inline_functions.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "onnx_rewrite/tensor/arithmetic.hpp"
#include "src/import/layer/layer.hpp"
#include "src/import/loop/import_loop.hpp"
#include "src/import/recurrence.hpp"

namespace scanify {
namespace {

bool mentions(const std::string& name, std::initializer_list<std::string_view> words) {
  const std::string lower = lowercase(name);
  return std::ranges::any_of(words, [&](std::string_view word) {
    return word.size() == 1 ? lower == word : lower.find(word) != std::string::npos;
  });
}

/// Whether lengths or indices are still lengths or indices after the node.
bool keeps_role_of_first_operand(const NodeProto& node) {
  const bool adjusts = is_any_op(node, {"Add", "Ceil", "Clip", "Div", "Floor", "Sub"});
  const bool sorts = is_any_op(node, {"ScatterElements", "TopK"});  // As PyTorch does with a packed sequence's lengths.
  return only_moves_elements(node) || traits_of(node).elements == Elements::joined || adjusts || sorts;
}

/// The batch size, which lengths or a state of a fixed size may dictate.
Size batch_of(const Layer& layer, Scope& scope) {
  Sizes sizes{scope.fact(layer.x).dim(layer.batch_axis()), scope.fact(layer.lengths).dim(0)};
  for (const std::string& state : layer.initial_states) sizes.push_back(scope.fact(state).dim(layer.batch_axis()));
  const auto known = std::ranges::find_if(sizes, [](const Size& size) { return is_known(size); });
  return known != sizes.end() ? *known : sizes[0];
}

Size steps_of_loop_or_scan(const Site& site) {
  try {
    if (is_op(site.node, "Scan")) return scan_length(site.node, site.graph);
    NodeFactory discarded(site.graph, "trial");
    const OrDeclined<Scan> scan = import_loop(site, discarded);
    return scan ? scan->steps : kUnknown;
  } catch (const InputError&) {
    return kUnknown;
  }
}

class Profiler {
 public:
  explicit Profiler(Editor& editor) : editor_(editor) {}

  ModelProfile run() {
    Graph scope(editor_);
    list_inputs(scope);
    scope.rewrite_nested([&](const Site& site) {
      visit(site);
      return std::nullopt;
    });
    for (const ValueInfoProto& input : editor_.graph().input()) {
      guess_axis_kinds_by_name(input, scope.fact(input.name()));
    }
    for (const Input& input : profile_.inputs) guess_axis_kinds_by_place(input.fact.shape.value_or(Sizes()));
    return std::move(profile_);
  }

 private:
  struct Source {
    size_t input = 0;
    bool is_summed = false;
  };

  void list_inputs(Scope& scope) {
    for (const ValueInfoProto& info : editor_.graph().input()) {
      sources_[info.name()] = {profile_.inputs.size()};
      Input& input =
          profile_.inputs.emplace_back(Input{info.name(), scope.fact(info.name()), scope.is_overridable(info.name())});
      if (!is_floating(input.fact.type) && mentions(input.name, {"len"})) input.role = Role::lengths;
      profile_.types.push_back(input.fact.type);
    }
  }

  void visit(const Site& site) {
    const NodeProto& node = site.node;
    const auto source = sources_.find(input_of(node, 0));
    if (source != sources_.end() && (keeps_role_of_first_operand(node) || is_op(node, "ReduceSum"))) {
      const Source passed{source->second.input, source->second.is_summed || is_op(node, "ReduceSum")};
      for (const std::string& output : is_op(node, "TopK") ? std::vector{output_of(node, 0)}
                                                           : std::vector(node.output().begin(), node.output().end())) {
        if (!output.empty()) sources_[output] = passed;
      }
    }
    const auto operand = [&](int index) { return site.graph.fact(input_of(node, index)); };
    if (is_op(node, "Gather")) assign(input_of(node, 1), Role::indices, operand(0).dim(int_attribute(node, "axis", 0)));
    if (is_op(node, "OneHot")) assign(input_of(node, 0), Role::indices, operand(1).only_element());
    if (is_op(node, "ReverseSequence")) {
      assign(input_of(node, 1), Role::lengths, operand(0).dim(int_attribute(node, "time_axis", 0)));
    }
    if (is_op(node, "Cast")) profile_.types.push_back(site.graph.fact(output_of(node, 0)).type);
    if (is_op(node, "MatMulInteger")) profile_.has_8_bit_products = true;
    if (is_op(node, "DequantizeLinear") &&
        (site.graph.constant(input_of(node, 0)) || site.graph.is_overridable(input_of(node, 0)))) {
      ++profile_.dequantized_constants;
    }
    if (is_8_bit_lstm(node)) profile_.has_8_bit_lstm = true;
    if (site.is_conditional && is_recurrence(node)) {
      profile_.conditional.push_back(label_of(node));
    }
    if (is_layer(node)) visit_layer(site);
    if (is_any_op(node, {"Loop", "Scan"})) profile_.axis_kinds.emplace(steps_of_loop_or_scan(site), AxisKind::time);
  }

  void visit_layer(const Site& site) {
    Layer layer;
    try {
      layer = read_layer(site.node, site.graph, false);
    } catch (const InputError&) {
      return;
    }
    profile_.types.insert(profile_.types.end(),
                          {layer.type, Type::float32});  // ONNX Runtime computes layers in float32.
    const Fact x = site.graph.fact(layer.x);
    assign(layer.lengths, Role::lengths, x.dim(layer.time_axis()));
    for (const std::string& name : {layer.w, layer.r, layer.bias, layer.peepholes}) {
      assign(name, Role::weights, kUnknown);
    }

    profile_.axis_kinds.emplace(x.dim(layer.time_axis()), AxisKind::time);
    profile_.axis_kinds.emplace(x.dim(layer.batch_axis()), AxisKind::batch);
    const Size batch = batch_of(layer, site.graph);
    const auto match = [&](const std::string& name, const Sizes& shape) {
      const Fact fact = site.graph.fact(name);
      // A branch that is never taken may have an operand of another rank.
      for (int64_t axis = 0; fact.rank() == std::ssize(shape) && axis < fact.rank(); ++axis) {
        if (is_known(shape[axis])) profile_.sizes.emplace(fact.dim(axis), shape[axis].number());
        if (is_symbolic(batch) && shape[axis] == batch) profile_.axis_kinds.emplace(fact.dim(axis), AxisKind::batch);
      }
    };
    match(layer.x,
          layer.batch_first ? Sizes{batch, kUnknown, layer.input_size} : Sizes{kUnknown, batch, layer.input_size});
    match(layer.lengths, {batch});
    for (const std::string& state : layer.initial_states) match(state, layer.state_shape(batch));
    if (const std::optional<Tensor> lengths = site.graph.constant(layer.lengths)) {
      for (const int64_t length : to_ints(*lengths)) profile_.least_time = std::max(profile_.least_time, length);
    }
  }

  void assign(const std::string& value, Role role, const Size& bound) {
    const auto source = sources_.find(value);
    if (source == sources_.end()) return;
    Input& input = profile_.inputs[source->second.input];
    if (role == Role::indices && input.role == Role::lengths) {
      return;  // A row's last step is often picked by its length.
    }
    const bool had_a_lower_bound =
        input.role == role && is_known(input.bound) && (!is_known(bound) || bound.number() >= input.bound.number());
    if (!had_a_lower_bound) input.bound = bound;
    input.role = source->second.is_summed ? Role::mask : role;
  }

  void guess_axis_kinds_by_name(const ValueInfoProto& input, const Fact& fact) {
    int64_t axis = 0;
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      const Size size = fact.dim(axis++);
      if (mentions(dim.dim_param(), {"batch", "n", "b"})) profile_.axis_kinds.emplace(size, AxisKind::batch);
      if (mentions(input.name(), {"state", "hidden"})) profile_.axis_kinds.emplace(size, AxisKind::batch);
      if (mentions(dim.dim_param(), {"time", "seq", "len", "frame", "step", "t"})) {
        profile_.axis_kinds.emplace(size, AxisKind::time);
      }
    }
  }

  /// Takes the first dynamic axis for the batch, unless the input is known to have a batch axis.
  void guess_axis_kinds_by_place(const Sizes& shape) {
    const auto has = [&](AxisKind kind) {
      return std::ranges::any_of(shape, [&](const Size& size) {
        const auto found = profile_.axis_kinds.find(size);
        return is_symbolic(size) && found != profile_.axis_kinds.end() && found->second == kind;
      });
    };
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool is_batch = !has(AxisKind::batch) && (axis == 0 || has(AxisKind::time));
      profile_.axis_kinds.emplace(shape[axis], is_batch ? AxisKind::batch : AxisKind::time);
    }
  }

  Editor& editor_;
  ModelProfile profile_;
  std::unordered_map<std::string, Source> sources_;  // The input that each value comes from.
};

}  // namespace

ModelProfile profile_of(Model model) {
  raise_to_ir_4(model.proto);
  Editor editor(model);
  inline_functions(editor,
                   [](const NodeProto& node) { return is_recurrence(node) || is_op(node, "DequantizeLinear"); });
  ModelProfile profile = Profiler(editor).run();
  const auto is_no_symbol = [](const auto& entry) { return !is_symbolic(entry.first); };
  std::erase_if(profile.sizes, is_no_symbol);
  std::erase_if(profile.axis_kinds, is_no_symbol);
  return profile;
}

}  // namespace scanify
