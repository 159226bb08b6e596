#pragma once

#include "onnx_rewrite/batching/batch_model.hpp"
#include "onnx_rewrite/model.hpp"
#include "src/common.hpp"

namespace scanify {

/// Where a model whose batch was freed has its rows.
struct BatchOfRows {
  std::string dim_name;
  std::map<std::string, int64_t> inputs;
  std::map<std::string, OutputRows> outputs;
};

/// Gives a model of one row the inputs and outputs of the freed one. Its nodes stay as they are, in a Loop that runs
/// them for each row alone.
Model row_by_row(Model model, const BatchOfRows& batch);

}  // namespace scanify
