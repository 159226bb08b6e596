// A model that takes one step a call is one more source: its calls are the steps of a Scan.

#pragma once

#include <map>

#include "src/scan/scan.hpp"

namespace scanify {

/// For each input that is a state of the model's own, the output that is its value in the next call.
using StatePairs = std::map<std::string, std::string>;

/// How one call stands for many.
struct ManyCalls {
  StatePairs states;
  std::string dim_name;          // The new first axis has this name.
  std::optional<int64_t> count;  // It is set if that axis is fixed.
  NameSet shared_inputs;         // These get no such axis, nor do the states and the inputs that have a default.
};

/// Takes the nodes out of the main graph, and gives the inputs and outputs their new axis. `write` gets the Scan of
/// those nodes, and the graph gets what it adds to the factory. `may_change_shapes` is set unless the states are proved
/// to keep theirs. Returns the inputs that have the new axis.
std::vector<std::string> import_calls(Editor& editor, const ManyCalls& calls,
                                      const std::function<void(Scan, NodeFactory&)>& write);

}  // namespace scanify
