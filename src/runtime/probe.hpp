// An operator of our own, for reading a value at any depth of branches and bodies. It is never in a result.
#pragma once

namespace scanify {

/// Each time that the node runs, `Runtime::run` gets its float32 input as one more item of the list that the attribute
/// names. Its own output is empty.
inline constexpr const char* kProbeDomain = "onnx_scanify";
inline constexpr const char* kProbeOp = "Probe";
inline constexpr const char* kProbeListAttribute = "list";

}  // namespace scanify
