#pragma once

#include <functional>
#include <map>
#include <string>

#include "onnx_rewrite/batching/batch.hpp"
#include "onnx_rewrite/editor.hpp"

namespace onnx_rewrite {

/// Says in which layout an output of the model is to have its rows.
using ChooseLayout = std::function<RowLayout(const std::string& output, const Rows& rows)>;

/// Where an output of the model has its rows.
struct OutputRows {
  RowLayout layout;
  int64_t rank = 0;  // This is the rank of one row.
};

/// Makes a model compute each row of a batch as it has computed its one row. `axes` has an axis of size 1 for each
/// input that gets the batch, and that axis gets the name `dim_name`. Every other input goes with all rows.
///
/// Returns the layout of each output. Fails, and names the node, if the rows cannot be kept apart.
std::map<std::string, OutputRows> batch_model(Editor& editor, const std::map<std::string, int64_t>& axes,
                                              const std::string& dim_name, const ChooseLayout& choose);

}  // namespace onnx_rewrite
