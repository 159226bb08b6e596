#include "src/cli/name_lists.hpp"

#include <algorithm>
#include <sstream>

#include "onnx_rewrite/file/load.hpp"
#include "onnx_rewrite/graph/node.hpp"
#include "onnx_rewrite/graph/walk.hpp"
#include "src/common.hpp"

namespace scanify {
namespace {

/// Lists such names of nodes, values and dimensions.
std::vector<std::string> names_with_commas(const std::filesystem::path& path) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (name.find(',') != std::string::npos) names.push_back(name);
  };
  const auto add_label = [&](const NodeProto& node) { add(label_of(node)); };
  try {
    const Model model = load_model(path);
    for_each_node(model.proto.graph().node(), add_label);
    for (const auto& function : model.proto.functions()) for_each_node(function.node(), add_label);
    std::ranges::for_each(defined_names(model.proto.graph()), add);
    for (const ValueInfoProto& input : model.proto.graph().input()) {
      for (const auto& dim : input.type().tensor_type().shape().dim()) add(dim.dim_param());
    }
  } catch (const InputError&) {
    return {};  // The conversion says what is wrong with the file.
  }
  return names;
}

}  // namespace

std::vector<std::string> split_names(const std::string& text, const std::filesystem::path& model) {
  if (text.find(',') == std::string::npos) return split_at_commas(text);
  const std::vector<std::string> names = names_with_commas(model);
  std::vector<std::string> items;
  for (std::string_view rest = text; !rest.empty();) {
    size_t longest = 0;
    for (const std::string& name : names) {
      if (!rest.starts_with(name)) continue;
      const bool ends_there = rest.size() == name.size() || rest[name.size()] == ',' || rest[name.size()] == '=';
      if (ends_there) longest = std::max(longest, name.size());
    }
    const size_t length = items.emplace_back(rest.substr(0, rest.find(',', longest))).size();
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  return items;
}

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

}  // namespace scanify
