// What a chunk of the inputs goes through before the model's own nodes read it.
#pragma once

#include "src/stream/flow.hpp"

namespace scanify::stream {

/// Makes a chunk that is no whole number of units an error at run time.
void check_length_at_run_time(Flow& flow);

/// Defines the flow's `cleared_inputs`, once the graph has its other nodes, which read `needed`. If the model must know
/// where the sequence ends, it gets the input `present`, whose name is returned, and its inputs get zeros for padding.
std::optional<std::string> clear_padding(Editor& editor, const Flow& flow, const NameSet& needed);

}  // namespace scanify::stream
