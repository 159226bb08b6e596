#pragma once

#include "src/import/layer/layer.hpp"

namespace scanify {

/// Fills in what the node's attributes say. The layer's cell must be set.
void read_attributes(const NodeProto& node, Layer& layer);

/// Writes the layer's attributes in the one way that every runtime reads alike, with time first.
Attributes write_attributes(const Layer& layer);

/// Gives the node those, without the direction and the activations if they are the defaults.
void set_plain_attributes(NodeProto& node, const Layer& layer);

std::vector<std::string> default_activations(const Layer& layer);
std::vector<std::string> activation_names(const Layer& layer);

}  // namespace scanify
