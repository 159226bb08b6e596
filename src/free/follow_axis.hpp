// Where an axis of the inputs goes, and which nodes run along it. That tells a batch from time.

#pragma once

#include <functional>
#include <map>

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify {

/// Gets a layer, a Scan or a kernel that runs along the axis, and the input that the axis comes from.
using RunsAlong = std::function<void(const NodeProto& node, const std::string& input)>;

/// `axes` has one axis for each of some inputs. Returns the axis in each output that it can be followed to.
std::map<std::string, int64_t> follow_axis(Editor& editor, const std::map<std::string, int64_t>& axes,
                                           const RunsAlong& on_node);

}  // namespace scanify
