#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

// Names are the model's own bytes. Messages are safe to print.
namespace scanify {

enum class Outcome : std::uint8_t { scan, unrolled, kept, refused, removed, loop, native };

struct NodeReport {
  std::string name;
  std::string op;
  std::string location;  ///< Empty in the main graph.
  std::string direction;
  std::optional<std::int64_t> input_size;
  std::optional<std::int64_t> hidden_size;
  std::vector<std::string> attributes;  ///< What sets it apart from a plain layer.
  std::optional<bool> constant_weights;
  bool quantized = false;  ///< Whether its weights are 8-bit once converted.
  Outcome outcome = Outcome::kept;
  std::string reason;     ///< Why it was kept, refused or removed, and why it was left native or could not be made so.
  std::string native_op;  ///< "RNN", "GRU" or "LSTM", if it was made into that.
  bool merged = false;    ///< Whether it shares a node with its other direction, or with another layer.
  /// How much less error its 8-bit products make on held-out samples than with the nearest rounding. It is unset if it
  /// has that rounding.
  std::optional<double> calibration_gain_db;
  /// How many steps the exporter had unrolled. It is set if `op` is "Steps".
  std::optional<std::int64_t> steps;
};

/// A size that the exporter had fixed, and that `shapes` has freed or changed.
struct FreedSizeReport {
  std::string kind;  ///< "batch" or "length".
  std::int64_t traced = 0;
  std::variant<std::int64_t, std::string> size;  ///< The number or the name that it has now.
  std::map<std::string, std::int64_t> inputs;    ///< Its axis in each input that has it.
  /// For a batch, the axis of the rows in each output that differs between them.
  std::map<std::string, std::int64_t> outputs;
};

/// An input and an output that carry a state between calls.
struct StateReport {
  std::string node;
  /// "h" or "c" for a layer. For a Scan or a Loop, the name of that input of its body. It is "own" for a state that
  /// the model had before. docs/streaming.md has the others.
  std::string state;
  std::string input;
  std::string output;
  bool has_default = false;
  /// A dynamic dimension is the name of a dimension of the model's inputs or, if it is none of those, "?".
  std::vector<std::variant<std::int64_t, std::string>> shape;
  std::string type;  ///< Such as "float32".
};

/// Turns a length n into (n * times + plus) / over, rounded down.
struct LengthStage {
  std::int64_t times = 1;
  std::int64_t plus = 0;
  std::int64_t over = 1;
};
/// The stages, applied in order to the length of the inputs, give that of an output.
using LengthFormula = std::vector<LengthStage>;

/// How to feed a streamed model. docs/streaming.md explains the fields.
struct StreamReport {
  std::map<std::string, std::int64_t> inputs;  ///< The time axis of each input that has one.
  /// The axis along which each output's chunks join. It has none for one that answers for the sequence so far.
  std::map<std::string, std::optional<std::int64_t>> outputs;
  std::int64_t multiple = 1;  ///< A chunk's length must be a multiple of it.
  /// For each output with a time axis, how many of its steps come before the original's first.
  std::map<std::string, std::int64_t> delay;
  /// The input that takes 1 for each step of the sequence and 0 for each step of padding, if the model needs one.
  std::optional<std::string> present;
  std::int64_t flush = 0;  ///< So many steps of padding, after the end, bring out all that is due.
  /// The length of the whole sequence, divided by `length_multiple`, must leave `length_remainder`.
  std::int64_t length_multiple = 1;
  std::int64_t length_remainder = 0;
  /// The steps of each output with a time axis. It is unset for a causal stream, whose sequence ends with a chunk.
  std::optional<std::map<std::string, LengthFormula>> length;
};

/// How a model of one step a call was made to do many calls in one.
struct SequenceReport {
  std::string axis;                 ///< The name of the new first axis, which counts the calls.
  std::int64_t nodes = 0;           ///< One call has so many nodes.
  std::int64_t nodes_in_loops = 0;  ///< So many of them still run once for each call. The others run once in all.
};

struct OutputReport {
  std::string name;
  double max_absolute = 0;
  double max_relative = 0;
  double tolerance = 0;
  std::string mismatch;          ///< Empty if the output agrees.
  double scale = 0;              ///< What the tolerance is a share of.
  std::optional<double> snr_db;  ///< Over all runs. It is unset if the values are equal.
  /// The share of the elements that are equal, if all are whole numbers, as class indices are.
  std::optional<double> agreement;
  /// The number of the sample with the largest difference or, with `agreement`, with the most. It is unset if none
  /// differs.
  std::optional<std::int64_t> worst_sample;
  /// This is `snr_db` when the second model gets its own states back. It is set for 8-bit arithmetic, on samples that
  /// were recorded call by call.
  std::optional<double> fed_back_snr_db;
  bool judged = true;  ///< It is false for a state that was only measured.
  /// With `agreement`, this is the share of the original's elements that hold its commonest value.
  std::optional<double> majority;
};

struct Verification {
  bool passed = false;
  int runs = 0;
  std::vector<OutputReport> outputs;
  std::vector<std::string> notes;  ///< What was not checked, or was checked another way.
  std::string failure;             ///< Empty if it passed.
  /// With states: whether chunks gave what the whole sequence gives. It is unset if that could not be told.
  std::optional<bool> pieces_agree;
  std::vector<OutputReport> layers;  ///< Each converted layer's own outputs, under the layer's name.
  std::int64_t samples = 0;          ///< How many of the user's samples were run.
  std::optional<double> min_snr_db;  ///< It is set if the outputs were judged by their SNR.
};

struct FileReport {
  std::filesystem::path path;
  std::int64_t bytes = 0;
};

/// What a model's file says of itself.
struct ModelReport {
  int opset = 0;
  std::string exporter;    ///< Its name and version, or empty.
  std::int64_t bytes = 0;  ///< This includes its external data.
};

/// An input or an output of a model.
struct ValueReport {
  std::string name;
  std::string type;  ///< Such as "float32". It is "other" for a sequence, a map or an optional.
  /// A dynamic dimension is its name, or "?". It is unset if the rank is unknown.
  std::optional<std::vector<std::variant<std::int64_t, std::string>>> shape;
};

/// An input that decides which branch of an If runs.
struct BranchInputReport {
  std::string name;
  std::vector<std::string> values;  ///< Those that the model compares it with, written as `Options::set` takes them.
};

/// Where a model has time.
struct TimeReport {
  /// "dynamic", "traced" if the exporter has fixed the length, or "frame" if the model takes one frame a call.
  std::string kind;
  std::map<std::string, std::int64_t> inputs;  ///< The time axis of each input that has one.
};

/// A command that has been tried, and converts the model.
struct CommandReport {
  std::string job;                 ///< "target", "stream", "sequence", "free" or "faster".
  std::vector<std::string> flags;  ///< A size that only the user knows is written "?".
};

struct Report {
  std::vector<NodeReport> nodes;
  std::vector<StateReport> states;
  std::vector<std::string> warnings;
  std::optional<Verification> verification;
  std::vector<FileReport> files;
  std::map<std::string, std::int64_t> operators;    ///< How many nodes of each the result has, at any depth.
  std::map<std::string, std::int64_t> unsupported;  ///< The same for the nodes that the target does not run.
  std::optional<StreamReport> stream;
  std::vector<std::string> hints;  ///< Where other flags may serve better. Nothing is wrong with the result.
  std::vector<FreedSizeReport> freed;
  /// Each says where the result is not the original up to rounding, and how far it is from that.
  std::vector<std::string> approximations;
  std::optional<SequenceReport> sequence;

  // Only `inspect` fills in these. Its `operators` are those of the model as it is, and its `stream` is that of a
  // trial.
  std::optional<ModelReport> model;
  std::vector<ValueReport> inputs;  ///< Those that have a default are left out.
  std::vector<ValueReport> outputs;
  std::vector<std::pair<std::string, std::string>> state_pairs;  ///< An input, and the output that may be fed back.
  std::vector<BranchInputReport> branch_inputs;
  std::optional<TimeReport> time;
  /// For each built-in target, how many nodes of each operator it does not run right.
  std::map<std::string, std::map<std::string, std::int64_t>> lacks;
  std::vector<CommandReport> commands;
  std::map<std::string, std::string> refusals;  ///< Why a job has no command, for the jobs "target" and "stream".
};

}  // namespace scanify
