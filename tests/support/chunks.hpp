// Feeds a streamed model as a user would, knowing only its report.
#pragma once

#include "tests/support/support.hpp"

namespace scanify {

inline Options streaming(const std::string& request = "T", Options options = {}) {
  options.stream.push_back(request);
  return options;
}

/// A dynamic dimension is `batch` if it has a name, and otherwise 1.
NamedTensors zero_states(const Converted& result, int64_t batch);

/// The model's own outputs, for chunks of these lengths in turn until the inputs end. A stream that looks ahead then
/// gets padding that overflows if it is used. By default the batch is the first input's first axis.
NamedTensors in_chunks(const Converted& result, const NamedTensors& feeds, const Ints& lengths,
                       std::optional<int64_t> batch = std::nullopt);

/// Streams `model`, and checks that chunks of these many multiples give what `whole` gives at once.
Converted check_chunks(const ModelProto& model, const ModelProto& whole, const NamedTensors& feeds,
                       const Options& options = streaming(), Ints multiples = {1, 1, 4, 2});
inline Converted check_chunks(const ModelProto& model, const NamedTensors& feeds,
                              const Options& options = streaming()) {
  return check_chunks(model, model, feeds, options);
}

/// From X [batch, 4, steps] to Y. The nodes may hold lists of numbers, as for `with_lists_named`.
ModelProto along_time(const std::string& nodes, const std::string& steps = "T", NamedTensors constants = {},
                      int opset = 17, int64_t batch = 2);

/// Such as "h[1,2,4] history[2,4,2]".
std::string states_of(const Converted& result);

}  // namespace scanify
