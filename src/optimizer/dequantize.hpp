#pragma once

#include "onnx_rewrite/editor.hpp"
#include "src/common.hpp"

namespace scanify {

/// ONNX Runtime moves a DequantizeLinear with one scale past the nodes that rearrange its result, and quantizes again
/// behind them, as uint8 if there is no zero point. So a node that is not among `old_labels` gets such a value from
/// plain arithmetic instead. The stored integers stay as they are.
void spell_out_dequantize(Editor& editor, const NameSet& old_labels);

}  // namespace scanify
