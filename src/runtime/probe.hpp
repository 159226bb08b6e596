// An operator of our own, for reading a value at any depth of branches and bodies. It is never in a result.
#pragma once

#include "onnx_rewrite/graph/node.hpp"
#include "src/common.hpp"

namespace scanify {

/// Each time that the node runs, `Runtime::run` gets its float32 input as one more item of the list that the attribute
/// names. Its own output is empty.
inline constexpr const char* kProbeDomain = "onnx_scanify";
inline constexpr const char* kProbeOp = "Probe";
inline constexpr const char* kProbeListAttribute = "list";

/// The list and the node's output are both called `list`.
inline NodeProto probe_of(const std::string& value, const std::string& list) {
  NodeProto probe = make_node(kProbeOp, {value}, list);
  probe.set_domain(kProbeDomain);
  set_attribute(probe, string_attr(kProbeListAttribute, list));
  return probe;
}

inline void import_probes(ModelProto& model) {
  onnx::OperatorSetIdProto& import = *model.add_opset_import();
  import.set_domain(kProbeDomain);
  import.set_version(1);
}

}  // namespace scanify
