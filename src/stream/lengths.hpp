#pragma once

#include "onnx_rewrite/factory/node_factory.hpp"
#include "src/stream/length_algebra.hpp"

namespace scanify::stream {

/// Sizes in terms of the sequence's length, and the nodes that compute them in a call, for the sequence so far.
class Lengths : public LengthAlgebra {
 public:
  Lengths(NodeFactory& f, int64_t unit, std::optional<AdmittedLengths> admitted);

  /// The symbol for the units in this chunk.
  const Size& chunk_units() const { return chunk_units_; }
  Size chunk_steps(const Sequence& sequence) const { return chunk_units_ * sequence.rate; }
  /// Gives the shape of the sequence, with this size on its time axis.
  Sizes shape_with(const Sequence& sequence, const Size& size) const;

  /// `value` is a list of one.
  void define(const Size& size, const Value& value) { values_.emplace(size, value); }
  /// `value` counts the units so far if the sequence ends with a chunk, and otherwise the steps.
  void define_counter(const Value& value) { define(counter(), value); }
  /// Lets the dynamic dimensions of this value be measured on it.
  void learn_sizes_of(const std::string& name);
  bool can_measure(const Size& size) const;
  /// Computes the size as a list of one. Fails unless it can be measured.
  Value measured(const Size& size);
  Value measured(const Sizes& sizes);
  /// The value, broadcast to the shape.
  Value expanded(const Value& value, const Sizes& shape) { return f_.op("Expand", {value, measured(shape)}); }

 private:
  NodeFactory& f_;
  Size chunk_units_;
  BySize<Value> values_;
};

}  // namespace scanify::stream
