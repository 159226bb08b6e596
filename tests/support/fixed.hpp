// Quantizes a model of one step a call to fixed integers, and measures the result as its user would.
#pragma once

#include "onnx_rewrite/system/temporary.hpp"
#include "tests/support/calls.hpp"

namespace scanify {

/// The values of the input X, one entry for each call along the first axis.
using Recording = Tensor;

/// A GRU from X [1, 1, 16] to Y [1, 1, 8], with the state h. The nodes of `front` make its input x of X.
ModelProto gru_step(const std::string& front = "x = Identity (X)", NamedTensors constants = {});

/// Holds samples in a file, for as long as it lives.
class SampleFile {
 public:
  /// Adds --samples, --quantize, and the --state of each output NAME_next.
  Options options_for(const ModelProto& model, const Recording& samples, Quantize mode, Options options = {}) const;

 private:
  TemporaryFolder folder_;
};

/// The result must pass `check_is_in_fixed_integers`.
Converted in_fixed_integers(const ModelProto& model, const Recording& samples, Quantize mode, Options options = {});

/// Every node that computes on floats must read DequantizeLinear and feed QuantizeLinear, with constant scales. A state
/// must come out on the grid on which it goes in.
void check_is_in_fixed_integers(const Converted& result);

/// The output Y of each call, stacked. The states start at zeros, and each output NAME_next is fed back as NAME.
Tensor played(const ModelProto& model, const Recording& recording, Optimization optimization = Optimization::none);

inline double snr_on(const Recording& recording, const ModelProto& result, const ModelProto& original,
                     Optimization optimization = Optimization::none) {
  return SignalAndNoise().add(played(result, recording, optimization), played(original, recording)).decibels();
}

/// The stored value of an operand.
Tensor stored_operand(const ModelProto& model, const NodeProto& node, int operand);

}  // namespace scanify
