#include "tests/support/fixed.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/fact.hpp"
#include "onnx_rewrite/file/load.hpp"
#include "onnx_rewrite/rewrite/graph.hpp"
#include "src/runtime/session.hpp"

namespace scanify {
namespace {

void check_node_is_between_pairs(const NodeProto& node, Graph& graph, bool may_have_float_biases) {
  INFO(node_text(node));
  const auto is_float = [&](const std::string& name) { return graph.fact(name).type == Type::float32; };
  for (int at = 0; at < node.input_size(); ++at) {
    const bool may_be_a_float =
        (at > 0 && is_any_op(node, {"Clip", "Pad", "Pow", "Resize"})) || (at == 2 && may_have_float_biases);
    if (!is_float(node.input(at)) || (may_be_a_float && graph.stored(node.input(at)))) continue;
    const NodeProto* source = graph.producer(node.input(at));
    CHECK((source != nullptr && is_op(*source, "DequantizeLinear")));
  }
  for (const std::string& output : node.output()) {
    if (!is_float(output)) continue;
    CHECK_FALSE(graph.is_output(output));
    for (const NodeProto* reader : graph.consumers(output)) CHECK(is_op(*reader, "QuantizeLinear"));
  }
}

}  // namespace

ModelProto gru_step(const std::string& front, NamedTensors constants) {
  constants.merge(NamedTensors{{"D", normal({32, 8}, 0.3)}, {"offset", normal({8}, 0.1)}});
  return model_of(fmt::format(R"(g (float[1,1,16] X, float[1,1,32] h) => (float[1,1,8] Y, float[1,1,32] h_next) {{ {}
                                   y, h_next = GRU <hidden_size = 32, linear_before_reset = 1> (x, W, R, B, _, h)
                                   logits = MatMul (h_next, D) Y = Add (logits, offset) }})",
                              front),
                  weights("GRU", 16, 32, constants));
}

Options SampleFile::options_for(const ModelProto& model, const Recording& samples, Quantize mode,
                                Options options) const {
  options.quantize = mode;
  options.samples.push_back({write_tensor(folder_.path() / "recording.pb", samples), "X"});
  return with_own_states(model, options);
}

Converted in_fixed_integers(const ModelProto& model, const Recording& samples, Quantize mode, Options options) {
  Converted result = checked(model, SampleFile().options_for(model, samples, mode, std::move(options)));
  check_is_in_fixed_integers(result);
  return result;
}

void check_is_in_fixed_integers(const Converted& result) {
  Model model = parse_model(result.model.SerializeAsString());
  Editor editor(model);
  Graph graph(editor);
  const bool has_integer_biases =
      std::ranges::count(editor.graph().initializer(), TensorProto::INT32, &TensorProto::data_type) > 0;
  for (const NodeProto& node : editor.graph().node()) {
    if (is_any_op(node, {"DequantizeLinear", "QuantizeLinear"})) {
      CHECK((graph.stored(node.input(1)) && graph.stored(node.input(2))));
    } else if (!graph.constant(node.output(0))) {  // A stream may give a constant as a state.
      check_node_is_between_pairs(node, graph, !has_integer_biases);
    }
  }
  for (const StateReport& state : result.report.states) {
    const NodeProto* last = graph.producer(state.output);
    if (!is_op(*last, "DequantizeLinear")) continue;  // It holds integers, or a constant.
    for (const NodeProto* reader : graph.consumers(state.input)) {
      CHECK((reader->input(1) == last->input(1) && reader->input(2) == last->input(2)));
    }
  }
}

Tensor played(const ModelProto& model, const Recording& recording, Optimization optimization) {
  NamedTensors feeds;
  for (const ValueInfoProto& input : model.graph().input()) {
    const Fact fact = declared_fact(input);
    feeds.emplace(input.name(), scalar(fact.type, 0).broadcast(required(fact.fixed_shape())));
  }
  const std::map<std::string, std::string> states = with_own_states(model).states;
  Session session(parse_model(model.SerializeAsString()), optimization);
  std::vector<Tensor> results;
  for (int64_t call = 0; call < recording.shape()[0]; ++call) {
    feeds.at("X") = recording.slice(0, call, 1).reshaped(feeds.at("X").shape());
    const NamedTensors outputs = tensors_in(session.run(feeds));
    for (const auto& [input, output] : states) feeds.at(input) = outputs.at(output);
    results.push_back(outputs.at("Y").reshaped({1, outputs.at("Y").size()}));
  }
  return concat(results, 0);
}

Tensor stored_operand(const ModelProto& model, const NodeProto& node, int operand) {
  const Model parsed = parse_model(model.SerializeAsString());
  const auto& stored = parsed.proto.graph().initializer();
  const auto found = std::ranges::find(stored, node.input(operand), &TensorProto::name);
  REQUIRE(found != stored.end());
  return required(parsed.read(*found));
}

}  // namespace scanify
