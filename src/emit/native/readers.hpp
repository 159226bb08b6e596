#pragma once

#include "src/emit/native/recognize.hpp"

namespace scanify::native {

/// Whether nobody sees what this output of the Scan holds for padding, because each reader is a Where that picks by the
/// cell's own mask, at most after the output was rearranged.
bool is_read_only_through_mask(const Scan::ScannedTensor& output, const Layout& layout,
                               const std::vector<FoundCell>& cells, Graph& graph);

}  // namespace scanify::native
