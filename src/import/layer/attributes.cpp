#include "src/import/layer/attributes.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "onnx_rewrite/graph/node.hpp"

namespace scanify {
namespace {

using Parameter = std::optional<float> Activation::*;

void check_names_and_types(const NodeProto& node, Cell cell) {
  std::map<std::string, AttributeProto::AttributeType> expected = {{"activation_alpha", AttributeProto::FLOATS},
                                                                   {"activation_beta", AttributeProto::FLOATS},
                                                                   {"activations", AttributeProto::STRINGS},
                                                                   {"clip", AttributeProto::FLOAT},
                                                                   {"direction", AttributeProto::STRING},
                                                                   {"hidden_size", AttributeProto::INT},
                                                                   {"layout", AttributeProto::INT}};
  if (cell == Cell::gru) expected["linear_before_reset"] = AttributeProto::INT;
  if (cell == Cell::lstm) expected["input_forget"] = AttributeProto::INT;
  for (const AttributeProto& attribute : node.attribute()) {
    const auto found = expected.find(attribute.name());
    if (found == expected.end()) fail("attribute {} is unknown or given twice; remove it", quote(attribute.name()));
    if (attribute.type() != found->second || !attribute.ref_attr_name().empty()) {
      fail("attribute {} must be of type {}", attribute.name(), AttributeProto::AttributeType_Name(found->second));
    }
    expected.erase(found);
  }
}

std::vector<Activation> named_activations(const NodeProto& node, const Layer& layer) {
  std::vector<std::string> names = default_activations(layer);
  const size_t needed = names.size();
  if (const AttributeProto* given = find_attribute(node, "activations");
      given != nullptr && !given->strings().empty()) {
    names.assign(given->strings().begin(), given->strings().end());
  }
  if (layer.cell == Cell::rnn && names.size() <= 2) names.resize(needed, std::string(names[0]));
  if (names.size() != needed) fail("it needs {} activations, but lists {}", needed, names.size());
  std::vector<Activation> activations(needed);
  std::ranges::transform(names, activations.begin(), find_activation);
  return activations;
}

/// Each activation that takes the parameter gets the next value of the list. An RNN may instead have one for each
/// direction.
void assign(const NodeProto& node, const std::string& name, Parameter parameter, std::vector<Activation>& activations,
            Layer& layer) {
  const AttributeProto* given = find_attribute(node, name);
  const int count = given != nullptr ? given->floats_size() : 0;
  const bool by_direction = layer.cell == Cell::rnn && count >= layer.directions();
  int next = 0;
  for (Activation& activation : activations) {
    std::optional<float>& value = activation.*parameter;
    const int at = value || by_direction ? next++ : next;
    if (!value) continue;
    if (at < count) {
      value = given->floats(at);
      if (!std::isfinite(*value)) fail("{} is {}; it must be finite", name, *value);
    } else if (*value != 0 && (layer.cell == Cell::rnn || activation.name == "ThresholdedRelu")) {
      layer.runtime_misreads_defaults = true;
    }
  }
}

void read_activations(const NodeProto& node, Layer& layer) {
  std::vector<Activation> all = named_activations(node, layer);
  assign(node, "activation_alpha", &Activation::alpha, all, layer);
  assign(node, "activation_beta", &Activation::beta, all, layer);
  const int64_t each = std::ssize(all) / layer.directions();
  for (auto first = all.begin(); first != all.end(); first += each) layer.activations.emplace_back(first, first + each);
}

std::optional<float> read_clip(const NodeProto& node, Cell cell) {
  const float clip = float_attribute(node, "clip", INFINITY);
  if (clip == INFINITY || (cell == Cell::rnn && clip < 0)) return std::nullopt;
  if (clip > 0 || (cell == Cell::rnn && clip == 0)) return clip;
  fail("clip is {}; it must be positive", clip);
}

std::vector<float> listed(const Layer& layer, Parameter parameter) {
  std::vector<float> values;
  for (const auto& direction : layer.activations) {
    for (const Activation& activation : direction) {
      if (activation.*parameter || layer.cell == Cell::rnn) values.push_back((activation.*parameter).value_or(0));
    }
  }
  return values;
}

}  // namespace

std::vector<std::string> default_activations(const Layer& layer) {
  std::vector<std::string> names;
  for (int64_t direction = 0; direction < layer.directions(); ++direction) {
    if (layer.cell != Cell::rnn) names.emplace_back("Sigmoid");
    names.insert(names.end(), layer.cell == Cell::lstm ? 2 : 1, "Tanh");
  }
  return names;
}

std::vector<std::string> activation_names(const Layer& layer) {
  std::vector<std::string> names;
  for (const auto& direction : layer.activations) {
    for (const Activation& activation : direction) names.push_back(activation.name);
  }
  return names;
}

void read_attributes(const NodeProto& node, Layer& layer) {
  check_names_and_types(node, layer.cell);
  if (const AttributeProto* direction = find_attribute(node, "direction")) {
    layer.direction = lowercase(direction->s());
    if (layer.direction != "forward" && layer.direction != "reverse" && layer.direction != "bidirectional") {
      fail("direction is {}; it must be forward, reverse or bidirectional", quote(direction->s()));
    }
  }
  if (const AttributeProto* hidden_size = find_attribute(node, "hidden_size")) {
    layer.hidden_size = hidden_size->i();
    if (hidden_size->i() < 1) fail("hidden_size is {}; it must be positive", hidden_size->i());
  }
  const int64_t layout = int_attribute(node, "layout", 0);
  if (layout != 0 && layout != 1) fail("layout is {}; it must be 0 or 1", layout);
  layer.batch_first = layout == 1;
  const int64_t input_forget = int_attribute(node, "input_forget", 0);
  if (input_forget != 0 && input_forget != 1) fail("input_forget is {}; it must be 0 or 1", input_forget);
  layer.input_forget = input_forget == 1;
  layer.linear_before_reset = int_attribute(node, "linear_before_reset", 0) != 0;
  layer.clip = read_clip(node, layer.cell);
  read_activations(node, layer);
}

Attributes write_attributes(const Layer& layer) {
  Attributes attributes{string_attr("direction", layer.direction),
                        strings_attr("activations", activation_names(layer))};
  const auto add_list = [&](const std::string& name, const std::vector<float>& values) {
    if (!values.empty()) attributes.push_back(floats_attr(name, values));
  };
  add_list("activation_alpha", listed(layer, &Activation::alpha));
  add_list("activation_beta", listed(layer, &Activation::beta));
  if (is_known(layer.hidden_size)) attributes.push_back(int_attr("hidden_size", layer.hidden_size.number()));
  if (layer.clip) attributes.push_back(float_attr("clip", *layer.clip));
  if (layer.input_forget) attributes.push_back(int_attr("input_forget", 1));
  if (layer.linear_before_reset) attributes.push_back(int_attr("linear_before_reset", 1));
  return attributes;
}

void set_plain_attributes(NodeProto& node, const Layer& layer) {
  const Attributes attributes = write_attributes(layer);
  *node.mutable_attribute() = {attributes.begin(), attributes.end()};
  if (layer.batch_first) set_attribute(node, int_attr("layout", 1));
  if (layer.direction == "forward") remove_attribute(node, "direction");
  if (activation_names(layer) == default_activations(layer)) remove_attribute(node, "activations");
}

}  // namespace scanify
