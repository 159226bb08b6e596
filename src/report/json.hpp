#pragma once

#include <string_view>

#include "onnx_rewrite/proto.hpp"
#include "scanify/report.hpp"

namespace scanify {

/// The key of a streamed model's description in its metadata. docs/streaming.md has the format.
inline constexpr std::string_view kStreamKey = "onnx_scanify.stream";

std::string stream_description(const StreamReport& stream, const std::vector<StateReport>& states);

struct StreamDescription {
  StreamReport stream;
  std::vector<StateReport> states;  // Without their shapes, which the model's inputs have too.
};

/// It gives nothing if the text is damaged, or of a later version.
std::optional<StreamDescription> read_stream_description(const std::string& text);
/// Reads it from the metadata. It also gives nothing if the model was never streamed.
std::optional<StreamDescription> stream_description_of(const onnx::ModelProto& model);

}  // namespace scanify
