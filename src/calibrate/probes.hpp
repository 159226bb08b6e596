#pragma once

#include <functional>
#include <map>

#include "onnx_rewrite/model.hpp"
#include "src/scan/int8/quantize.hpp"

namespace scanify {

/// A model that reports what each of its matrices is multiplied by.
struct ProbedModel {
  Model model;
  SeenRowsByMatrix rows;                                           // These are still empty.
  std::map<std::string, std::shared_ptr<SeenRows>> rows_by_probe;  // The same, by the name of a probe's output.
};

/// Makes each wanted recurrence a Scan with the nearest 8-bit weights, so that the rows are seen as 8-bit products get
/// them. Each product gets a probe. The model must be at opset 11 or later.
ProbedModel with_probes(Model model, const std::function<bool(const NodeProto&)>& is_wanted);

}  // namespace scanify
