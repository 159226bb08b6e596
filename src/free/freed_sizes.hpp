// Tells which sizes of --shape free what an exporter has traced.

#pragma once

#include "onnx_rewrite/passes/signature.hpp"
#include "src/common.hpp"

namespace scanify {

/// A size that the inputs declare as a number, and that the user gives a name or another number.
struct FreedSize {
  std::map<std::string, int64_t> axes;  // The key is the input's name.
  int64_t traced = 0;
  std::string name;               // It is made up if the user gave a number.
  std::optional<int64_t> number;  // The size is fixed at this, once it has been freed.

  bool is_a_batch() const { return traced == 1; }
};

/// Takes the sizes that must be freed out of the user's choices, and leaves the traced numbers in `shapes`. Axes with
/// one name are freed together, and so are those that go from one number to one other. `inputs` must have their time
/// axes dynamic if the model is to be streamed.
std::vector<FreedSize> take_freed_sizes(const Repeated<ValueInfoProto>& inputs, GivenShapes& shapes, Dims& dims);

/// Declares those axes as this number, or under their name.
void declare_size(GraphProto& graph, const FreedSize& size, std::optional<int64_t> number);

}  // namespace scanify
