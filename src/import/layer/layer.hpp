#pragma once

#include <array>
#include "onnx_rewrite/analysis/scope.hpp"
#include "onnx_rewrite/declined.hpp"
#include "onnx_rewrite/factory/node_factory.hpp"
#include "src/common.hpp"
#include "src/import/layer/activation.hpp"

namespace scanify {

/// The standard ones come first, in the order of `Cell`.
inline constexpr std::array kLayerOperators{"RNN", "GRU", "LSTM", "DynamicQuantizeLSTM"};

enum class Cell : uint8_t { rnn, gru, lstm };

/// The scale and zero point of 8-bit weights.
struct Quantization {
  std::string scale;
  std::string zero_point;
};

/// A recurrent node, read and validated. An empty name is an absent operand.
struct Layer {
  Cell cell = Cell::rnn;
  bool is_8_bit = false;  // DynamicQuantizeLSTM.
  Type type = Type::unknown;
  Size input_size;
  Size hidden_size;

  std::string direction = "forward";
  std::vector<std::vector<Activation>> activations;  // Each direction has its own.
  bool runtime_misreads_defaults = false;            // It leaves out an alpha or beta for which ONNX Runtime takes 0.
  std::optional<float> clip;
  bool batch_first = false;
  bool input_forget = false;
  bool linear_before_reset = false;

  std::string x, w, r, bias, lengths, peepholes;
  Quantization w_quantization, r_quantization;
  std::vector<std::string> initial_states;  // h, then c for an LSTM.
  std::string y;
  std::vector<std::string> last_states;

  int64_t directions() const { return direction == "bidirectional" ? 2 : 1; }
  bool is_backward(int64_t index) const { return direction == "reverse" || index == 1; }
  int64_t gates() const {
    if (cell == Cell::rnn) return 1;
    return cell == Cell::gru ? 3 : 4;
  }
  int states() const { return cell == Cell::lstm ? 2 : 1; }
  int64_t time_axis() const { return batch_first ? 1 : 0; }
  int64_t batch_axis() const { return batch_first ? 0 : 1; }
  Sizes state_shape(const Size& batch) const;
  /// 16-bit layers compute in float32 and round once, as ONNX Runtime's kernels do.
  Type compute_type() const { return type == Type::float64 ? type : Type::float32; }
};

// Where the states are among a recurrent node's inputs and outputs.
inline constexpr int kLengthsInput = 4;
inline constexpr int kFirstStateInput = 5;
inline constexpr int kFirstStateOutput = 1;
inline std::string state_name(size_t index) { return index == 0 ? "h" : "c"; }

/// An RNN, a GRU, an LSTM or a DynamicQuantizeLSTM.
bool is_layer(const NodeProto& node);
/// The axis of a layer's input that it runs along.
int64_t time_axis_of(const NodeProto& layer);
bool is_8_bit_lstm(const NodeProto& node);

/// Fails, with the reason, on an attribute or an operand that is invalid. The shapes of run-time operands are checked
/// only if it `always_runs`, since a branch that is never taken may not fit its inputs.
Layer read_layer(const NodeProto& node, Scope& scope, bool always_runs);

/// Whether each element of the value `name` is this length, as exporters write `sequence_lens` for a batch with no
/// padding.
bool all_lengths_are(const Size& length, std::string name, Scope& scope);

/// What sets the layer apart from a plain one, such as "clip=3".
std::vector<std::string> unusual_attributes(const Layer& layer);

}  // namespace scanify
