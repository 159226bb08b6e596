// --expose-state carries only recurrent state. The rules of --stream tell whether a chunk needs more than that.

#include <algorithm>
#include <array>

#include "onnx_rewrite/passes/opset/raise_opset.hpp"
#include "onnx_rewrite/passes/signature.hpp"
#include "src/advice/flags.hpp"
#include "src/pipeline/stages.hpp"

namespace scanify {
namespace {

/// Input axes that may be time, each as --stream takes it.
using AxisChoice = std::vector<std::string>;

struct InputAxis {
  std::string input;
  int64_t axis;
  Size size;

  std::string text() const { return fmt::format("{}={}", input, axis); }
  bool is_in(const AxisChoice& choice) const { return std::ranges::count(choice, text()) > 0; }
};

/// The labels stay as they are, and the lengths of a layer's rows are the caller's to give for each chunk.
void prepare_for_the_check(Model& model) {
  raise_to_ir_4(model.proto);
  for_each_graph(*model.proto.mutable_graph(), [](GraphProto& graph) {
    for (NodeProto& node : *graph.mutable_node()) {
      if (is_recurrence(node)) node.set_name(label_of(node));
      if (is_layer(node) && node.input_size() > kLengthsInput) node.set_input(kLengthsInput, "");
    }
  });
}

class TimeAxisSearch {
 public:
  TimeAxisSearch(Model model, const InputChoices& inputs, const NameSet& exposed)
      : model_(std::move(model)), inputs_(inputs) {
    prepare_for_the_check(model_);
    Editor editor(model_);
    Graph graph(editor);
    for (const NodeProto& node : editor.graph().node()) {
      if (is_recurrence(node) && exposed.contains(node.name()) && length_ == kUnknown) {
        length_ = steps_of_recurrence({node, graph, "", false});
      }
    }
    for (const ValueInfoProto& input : editor.graph().input()) {
      if (graph.is_overridable(input.name()) || inputs.values.contains(input.name())) continue;
      const Sizes shape = graph.fact(input.name()).shape.value_or(Sizes());
      for (int64_t axis = 0; axis < std::ssize(shape); ++axis) axes_.push_back({input.name(), axis, shape[axis]});
    }
    keep_likely_axes();
  }

  /// Whether the model takes only chunks whose length is a multiple of this.
  bool has_multiple_of(int64_t multiple, const AxisChoice& choice) const {
    return std::ranges::all_of(axes_, [&](const InputAxis& each) {
      return !each.is_in(choice) || each.size.if_known().value_or(1) % multiple == 0;
    });
  }

  /// A model of one step has no whole to compare chunks with, so only a cause that is found counts against it.
  bool takes_one_step() const { return length_ == 1; }

  /// Lists each axis alone, and together with the matching axis of each other input. Inputs that were traced at one
  /// length may all run along time, so for those that comes first.
  std::vector<AxisChoice> choices() const {
    std::vector<AxisChoice> choices;
    for (const InputAxis& first : axes_) {
      std::array both{AxisChoice{first.text()}, with_like_axes(first)};
      if (is_known(first.size)) std::ranges::reverse(both);
      for (const AxisChoice& choice : both) {
        if (std::ranges::count(choices, choice) == 0) choices.push_back(choice);
      }
    }
    return choices;
  }

  std::map<std::string, int64_t> axes_of(const AxisChoice& choice) const {
    std::map<std::string, int64_t> by_input;
    for (const InputAxis& each : axes_) {
      if (each.is_in(choice)) by_input[each.input] = each.axis;
    }
    return by_input;
  }

  stream::Streamed stream_along(const AxisChoice& choice) const {
    Model model = model_;
    for (ValueInfoProto& input : *model.proto.mutable_graph()->mutable_input()) {
      for (int axis = 0; takes_one_step() && axis < declared_fact(input).rank(); ++axis) {
        // --stream refuses a fixed length of 1.
        if (InputAxis{input.name(), axis, 1}.is_in(choice)) mutable_shape(input).mutable_dim(axis)->clear_dim_value();
      }
    }
    const ModelInputs inputs = fix_model_inputs(model, inputs_, choice);
    Editor editor(model);
    inline_functions(editor, [](const NodeProto& /*node*/) { return true; });
    raise_opset(editor, kStreamOpset);
    RecurrenceTable table;
    table.list(editor, false, {});
    Warnings unused;
    // A model with exposed states keeps its traced length, so a factor that holds that length stays right.
    return stream_along_time(editor, inputs, {}, {}, dynamic::Checks::shapes, table, unused);
  }

 private:
  /// At most one of each input: of the same size or dynamic like it, and in the same place if there is a choice.
  AxisChoice with_like_axes(const InputAxis& first) const {
    std::map<std::string, InputAxis> by_input{{first.input, first}};
    for (const InputAxis& other : axes_) {
      const bool is_alike = is_known(first.size) ? other.size == first.size : !is_known(other.size);
      if (is_alike && (other.axis == first.axis || !by_input.contains(other.input))) by_input[other.input] = other;
    }
    AxisChoice choice;
    for (const auto& [input, each] : by_input) choice.push_back(each.text());
    return choice;
  }

  /// The most likely first.
  void keep_likely_axes() {
    const auto has_the_length = [&](const InputAxis& each) { return each.size == length_; };
    if (takes_one_step() || (is_symbolic(length_) && std::ranges::any_of(axes_, has_the_length))) {
      std::erase_if(axes_,
                    [&](const InputAxis& each) { return takes_one_step() ? each.size != 1 : is_known(each.size); });
    } else {
      std::erase_if(axes_, [](const InputAxis& each) { return each.size == 1; });
    }
    std::ranges::stable_sort(axes_, {}, [&](const InputAxis& each) {
      return std::pair(!has_the_length(each), is_known(each.size) != is_known(length_));
    });
  }

  Model model_;
  const InputChoices& inputs_;
  Size length_;  // The first recurrence with an exposed state has this many steps.
  std::vector<InputAxis> axes_;
};

/// Why chunks would differ from the whole, if only the states that reach the caller are carried.
Obstacle what_is_not_carried(const stream::Streamed& streamed, const Exposure& exposure, bool fits_the_strides) {
  NameSet along_time;
  for (const CarriedState& state : streamed.states) {
    along_time.insert(state.owner);
    if (exposure.with_all_states_carried.contains(state.owner) || (state.owner.empty() && state.name == "started")) {
      continue;
    }
    if (state.owner.empty()) return decline("it depends on how far the sequence has come");
    return decline("{} needs its {} from the chunk before", quote(state.owner),
                   printable(state.name.substr(state.name.find_last_of('/') + 1)));
  }
  if (!streamed.first_shift.empty()) {
    return decline("{} adds or drops steps at an end of each chunk", streamed.first_shift);
  }
  if (streamed.report.length) return decline("it depends on where the sequence ends");
  for (const CarriedState& state : exposure.states) {
    if (!along_time.contains(state.owner)) {
      return decline("{} does not run along time, and must start afresh", quote(state.owner));
    }
  }
  if (!fits_the_strides) {
    return decline("its strides drop steps of a chunk whose length is no multiple of {}", streamed.report.multiple);
  }
  return std::nullopt;
}

}  // namespace

ChunkAnalysis analyze_chunks(const Model& original, const InputChoices& choices, const Exposure& exposure) {
  NameSet exposed;
  for (const CarriedState& state : exposure.states) exposed.insert(state.owner);
  const TimeAxisSearch search(original, choices, exposed);

  ChunkAnalysis first_failure;
  for (const AxisChoice& choice : search.choices()) {
    std::string flags;
    for (const std::string& axis : choice) flags += (flags.empty() ? "" : " ") + flag_text("stream", axis);
    ChunkAnalysis analysis{.chunking = {.axes = {.inputs = search.axes_of(choice)}}};
    stream::Streamed streamed;
    try {
      streamed = search.stream_along(choice);
    } catch (const InputError& error) {
      if (!search.takes_one_step()) analysis.refusal = fmt::format("{}\n  That stops {} too.", error.what(), flags);
      if (first_failure.chunking.axes.inputs.empty()) first_failure = std::move(analysis);
      continue;
    }
    if (std::ranges::none_of(streamed.states,
                             [&](const CarriedState& state) { return exposed.contains(state.owner); })) {
      continue;
    }

    analysis.chunking.reach = streamed.reach;
    analysis.is_reach_known = true;
    const bool fits_the_strides = search.has_multiple_of(streamed.report.multiple, choice);
    if (const Obstacle obstacle = what_is_not_carried(streamed, exposure, fits_the_strides)) {
      analysis.refusal = fmt::format("{}\n  Use {}, which carries all that a chunk needs.", obstacle->reason, flags);
    }
    return analysis;
  }
  return first_failure;
}

}  // namespace scanify
