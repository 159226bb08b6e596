#pragma once

#include <algorithm>
#include "scanify/options.hpp"
#include "src/fixed/format.hpp"
#include "src/free/freed_sizes.hpp"
#include "src/import/calls.hpp"
#include "src/target/target.hpp"

namespace scanify {

inline constexpr int kOldestOpset = 7;
// These are the first opsets with Scan, with DequantizeLinear, and with DynamicQuantizeLinear.
inline constexpr int kScanOpset = 9;
inline constexpr int kDequantizeOpset = 10;
inline constexpr int kInt8Opset = 11;
/// This is the first opset with Range, and with negative indices in a Gather.
inline constexpr int kStreamOpset = 11;

/// What the user fixes of the model's inputs.
struct InputChoices {
  Dims dims;
  GivenShapes shapes;  // A size that is to be freed is still the traced number here.
  std::map<std::string, std::string> values;
  bool freezes_initializers = false;

  bool fixes_sizes() const { return !dims.empty() || !shapes.empty() || !values.empty(); }
  bool makes_constants() const { return !values.empty() || freezes_initializers; }
};

/// When layers stay RNN, GRU or LSTM nodes, and Loops and Scans become such nodes.
enum class Native : uint8_t { never, unless_slower, always };

/// When steps that the exporter has unrolled are rolled up.
enum class Rolling : uint8_t { never, unless_slower, always };

enum class Int8 : uint8_t {
  none,
  weights_only,         // They are dequantized, and multiplied in floating point.
  products_of_one_row,  // The runtime cannot scale each row, so a Scan with more rows gets `weights_only`.
  products
};

/// Everything that the options decide, with what they imply. It is made once, and the stages read nothing else of them.
struct Plan {
  bool has_chosen_outputs = false;  // The model that the stages get has lost the others already.
  bool widens = false;              // All is to be float32. Otherwise only what the runtime lacks becomes that.
  InputChoices inputs;
  std::vector<FreedSize> freed;
  std::vector<std::string> stream_axes;  // It is empty unless the model is to be streamed.
  /// The nodes whose states are to be exposed. An empty list means all that can be.
  std::optional<std::vector<std::string>> exposed;
  StatePairs states;               // These are the model's own.
  bool is_stateless = false;       // The user has said that there are none, so none are offered.
  std::optional<ManyCalls> calls;  // It is set if one call of the result is to do many of the model.

  std::vector<std::string> kept;
  bool converts_loops = false;
  bool converts_scans = false;  // These are the Scans that the model has already.
  Rolling rolling = Rolling::never;
  Int8 int8 = Int8::none;
  bool calibrates = false;  // This is for int8. Fixed integers are always calibrated.
  std::optional<fixed::Format> fixed_integers;

  Native native = Native::never;
  Form form = Form::scan;      // Each recurrence that is not native takes this form.
  bool is_form_fixed = false;  // Otherwise a Scan that the target does not run may take another form.

  /// What the result may hold. Without a target it has every operator, and the faults of ONNX Runtime's optimizer.
  Target runtime;
  bool has_target = false;
  bool allows_unsupported = false;
  bool simplifies = false;
  int opset = 0;  // The result has this one, unless the conversion needs a later one.

  bool verifies = false;
  CompareOptions comparison;           // The data that --verify and calibration run on.
  std::optional<double> min_snr_db;    // It is set if the result is judged by its noise on the samples.
  bool feeds_states_back = false;      // Whether the samples are one recording, for a model with `states`.
  std::optional<std::string> present;  // A model that was streamed before has this input for the end of a sequence.

  /// These flags were typed, and not implied by others. The report warns if one found nothing to act on.
  struct Requested {
    std::optional<Form> form;
    std::optional<int> opset;
    bool loops = false;
    bool roll = false;
    bool float32 = false;
  } requested;

  bool streams() const { return !stream_axes.empty(); }
  bool frees_a_length() const { return !std::ranges::all_of(freed, &FreedSize::is_a_batch); }
  bool uses_int8() const { return int8 != Int8::none; }
};

/// Fails on options that contradict each other, the target or this build. Of the model it reads only the opset, the
/// inputs and the metadata.
Plan make_plan(const Options& options, const ModelProto& model);

/// Why a conversion would have no use for the data that it is given. It is empty if it has one. The command line
/// reports this as a mistake in its use.
std::string_view why_data_is_unused(const Options& options);

/// Fails if this build or this tolerance allows no comparison.
void require_comparable(const CompareOptions& options);

struct Opsets {
  int input = 0;
  int working = 0;  // The model is converted at this one.
  int result = 0;
};

/// `needed` is the first opset that has all the operators that the conversion will add.
Opsets settle_opsets(const Plan& plan, int input, int needed);

}  // namespace scanify
