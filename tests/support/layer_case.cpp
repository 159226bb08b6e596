#include "tests/support/layer_case.hpp"

#include <algorithm>

#include "onnx_rewrite/analysis/fact.hpp"

namespace scanify {
namespace {

NamedActivation random_activation() {
  const auto some = [](float low, float high) { return std::uniform_real_distribution(low, high)(generator()); };
  return one_of<NamedActivation>({{"Sigmoid"},
                                  {"Tanh"},
                                  {"Relu"},
                                  {"Softsign"},
                                  {"Softplus"},
                                  {"LeakyRelu", some(0.05F, 0.5F)},
                                  {"Elu", some(0.3F, 1.2F)},
                                  {"ThresholdedRelu", some(0.05F, 0.3F)},
                                  {"HardSigmoid", some(0.1F, 0.5F), some(0.3F, 0.7F)},
                                  {"Affine", some(0.2F, 0.6F), some(-0.3F, 0.3F)},
                                  {"ScaledTanh", some(0.5F, 1.2F), some(0.5F, 1.5F)}});
}

void choose_activations(LayerCase& layer) {
  std::vector<NamedActivation> usual{{"Sigmoid"}, {"Tanh"}, {"Tanh"}};
  if (layer.op == "GRU") usual.pop_back();
  if (layer.op == "RNN") usual = {{"Tanh"}};
  const bool is_unusual = chance(0.5);
  for (int64_t direction = 0; direction < layer.directions(); ++direction) {
    for (const NamedActivation& each : usual) layer.activations.push_back(is_unusual ? random_activation() : each);
  }
}

void choose_operands(LayerCase& layer) {
  const bool is_lstm = layer.op == "LSTM";
  const int64_t rows = layer.hidden * std::map<std::string, int64_t>{{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}}.at(layer.op);
  const auto add = [&](const std::string& name, Shape shape, bool has_batch, double fed) {
    if (has_batch && layer.batch_first) std::swap(shape[0], shape[1]);
    layer.operands.emplace(name, normal(shape, 0.4, layer.type));
    if (chance(fed)) layer.fed.insert(name);
  };
  add("X", {layer.steps, layer.batch, layer.input}, true, 1);
  add("W", {layer.directions(), rows, layer.input}, false, 0.2);
  add("R", {layer.directions(), rows, layer.hidden}, false, 0.2);
  if (chance(0.7)) add("B", {layer.directions(), 2 * rows}, false, 0.2);
  if (chance(0.5)) add("h0", {layer.directions(), layer.batch, layer.hidden}, true, 0.6);
  if (is_lstm && chance(0.5)) add("c0", {layer.directions(), layer.batch, layer.hidden}, true, 0.6);
  if (is_lstm && chance(0.4)) add("P", {layer.directions(), 3 * layer.hidden}, false, 0.2);
  if (chance(0.5)) {
    Ints lengths(layer.batch);
    std::ranges::generate(lengths, [&] { return between(0, layer.steps); });
    layer.operands.emplace("lengths", int32s(lengths));
    if (chance(0.7)) layer.fed.insert("lengths");
  }
}

void add_attributes(const LayerCase& layer, NodeProto& node) {
  std::vector<std::string> names;
  std::vector<float> alphas;
  std::vector<float> betas;
  for (const auto& [name, alpha, beta] : layer.activations) {
    names.push_back(name);
    if (alpha || layer.op == "RNN") alphas.push_back(alpha.value_or(0));
    if (beta || layer.op == "RNN") betas.push_back(beta.value_or(0));
  }
  set_attribute(node, string_attr("direction", layer.direction));
  set_attribute(node, strings_attr("activations", names));
  if (!alphas.empty()) set_attribute(node, floats_attr("activation_alpha", alphas));
  if (!betas.empty()) set_attribute(node, floats_attr("activation_beta", betas));
  if (layer.clip) set_attribute(node, float_attr("clip", *layer.clip));
  if (layer.says_hidden_size) set_attribute(node, int_attr("hidden_size", layer.hidden));
  if (layer.batch_first) set_attribute(node, int_attr("layout", 1));
  if (layer.input_forget) set_attribute(node, int_attr("input_forget", 1));
  if (layer.linear_before_reset) set_attribute(node, int_attr("linear_before_reset", 1));
}

}  // namespace

LayerCase random_layer() {
  LayerCase layer{.op = one_of<std::string>({"RNN", "GRU", "LSTM"}),
                  .direction = one_of<std::string>({"forward", "reverse", "bidirectional"}),
                  .opset = static_cast<int>(between(7, 17)),
                  .type = one_of<Type>({Type::float32, Type::float32, Type::float32, Type::float64, Type::float16}),
                  .steps = between(1, 5),
                  .batch = between(1, 4),
                  .input = between(1, 4),
                  .hidden = between(1, 5)};
  if (chance(0.3)) layer.clip = one_of<float>({0.3F, 0.8F});
  layer.batch_first = layer.opset >= 14 && chance(0.5);
  layer.input_forget = layer.op == "LSTM" && chance(0.3);
  layer.linear_before_reset = layer.op == "GRU" && chance(0.5);
  layer.says_hidden_size = chance(0.85);
  layer.has_fixed_shape = chance(0.3);
  choose_activations(layer);
  choose_operands(layer);
  while (layer.wanted.empty()) {
    for (const char* name : {"Y", "h", layer.op == "LSTM" ? "c" : "h"}) {
      if (chance(0.6)) layer.wanted.insert(name);
    }
  }
  return layer;
}

ModelProto LayerCase::model() const {
  ModelProto model = model_of("g () => () {}", {}, opset);
  GraphProto& graph = *model.mutable_graph();
  NodeProto& node = *graph.add_node();
  node.set_op_type(op);
  node.set_name("layer");
  add_attributes(*this, node);
  int index = 0;
  for (const std::string name : {"X", "W", "R", "B", "lengths", "h0", "c0", "P"}) {
    if (operands.contains(name)) set_input(node, index, name);
    ++index;
  }
  for (const auto& [name, tensor] : operands) {
    if (!fed.contains(name)) {
      add_initializers(model, {{name, tensor}});
      continue;
    }
    ValueInfoProto& input = *graph.add_input() = declare(name, {tensor.type(), sizes_of(tensor.shape())});
    auto& dims = *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
    if (name != "X" || has_fixed_shape) continue;
    dims[batch_first ? 1 : 0].set_dim_param("T");
    dims[batch_first ? 0 : 1].set_dim_param("N");
  }
  index = 0;
  for (const std::string name : {"Y", "h", "c"}) {
    if (wanted.contains(name)) {
      set_output(node, index, name);
      *graph.add_output() = declare(name, {type, Sizes(name == "Y" ? 4 : 3)});
    }
    ++index;
  }
  return model;
}

NamedTensors LayerCase::feeds() const {
  NamedTensors feeds;
  for (const std::string& name : fed) feeds.emplace(name, operands.at(name));
  return feeds;
}

bool LayerCase::runs_natively() const {
  // Version 1.24 reads out of bounds for an RNN's row of no steps.
  const bool has_empty_row = operands.contains("lengths") && std::ranges::count(to_ints(operands.at("lengths")), 0) > 0;
  return type == Type::float32 && !batch_first && says_hidden_size && !(op == "RNN" && has_empty_row);
}

std::string LayerCase::description() const {
  return fmt::format("{} at opset {}, feeding {}: {}", name_of(type), opset, fmt::join(fed, ", "),
                     one_line(model().graph().node(0).DebugString()));
}

}  // namespace scanify
