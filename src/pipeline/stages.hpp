// The stages of a conversion, in their order. Each runs once, over the whole model. They decide what the plan means for
// this model, and record that in the table; the rewrites themselves are in the other folders.

#pragma once

#include "src/dynamic/make_dynamic.hpp"
#include "src/pipeline/destination.hpp"
#include "src/pipeline/findings.hpp"
#include "src/scan/int8/seen_rows.hpp"
#include "src/stream/stream.hpp"
#include "src/verify/conversion_details.hpp"
#include "src/verify/inputs/model_pair.hpp"
#include "src/verify/run/row_by_row.hpp"
#include "src/workarounds/workarounds.hpp"

namespace scanify {

// ---- inputs.cpp

/// The model's inputs, once the user's choices are applied.
struct ModelInputs {
  Dims dims;              // These are the names that now have a size.
  NameSet former_inputs;  // These have become constants.
  bool had_dynamic_dims = false;
  std::optional<stream::TimeAxes> time;  // It is set if the model is to be streamed.
  std::optional<int64_t> chunk_length;   // The time axes stay dynamic until the model is streamed, and then get this.

  Dims dims_of_a_call() const {
    Dims all = dims;
    if (time && chunk_length) all[time->dim_name] = *chunk_length;
    return all;
  }
};

/// Fails on a model that is too old or malformed, and settles the opset of one that imports several.
void require_readable(Model& model, Warnings& warnings);
ModelInputs fix_model_inputs(Model& model, const InputChoices& choices, const std::vector<std::string>& stream_axes);

// ---- precision.cpp

/// The model with float32 inputs and outputs, if the runtime does not take their 16-bit types. That stands for the
/// original from then on, so that --verify can feed both the same.
std::optional<Model> with_types_for_the_target(const Model& given, const Target& runtime, Findings& findings);
void compute_in_float32(Editor& editor, const Plan& plan, Findings& findings);

// ---- prepare.cpp

/// Inlines the functions that later stages must see into, raises the opset as far as they need, computes in float32
/// what must be, rolls unrolled steps up, and lists the recurrences. It also corrects the declared shapes and, if the
/// model is to be simplified, folds its constants.
Opsets prepare(Editor& editor, const Plan& plan, const ModelInputs& inputs, Findings& findings);

// ---- rolling.cpp

/// Makes a Scan node of each run of unrolled steps that the plan wants rolled, and records why the others stay.
void roll_steps(Editor& editor, const Destination& destination, const ModelInputs& inputs, RecurrenceTable& table,
                Warnings& warnings);

// ---- picked_steps.cpp

/// Warns if the model picks single steps from an axis that it declares dynamic.
void warn_of_picks_on_a_dynamic_axis(Editor& editor, Warnings& warnings);
/// Ends a refusal with a line on the steps that are still unrolled. It is empty if there seem to be none.
std::string hint_on_picked_steps(Editor& editor, std::optional<int64_t> traced_length);

// ---- freeing.cpp

struct FreedSizes {
  std::vector<FreedSizeReport> reports;
  std::optional<BatchOfRows> batch;
};

/// Makes the model take any size where the plan frees a traced one. If it is to be streamed, its traced length is made
/// dynamic here too. Fails, and names the node, where the graph does not decide the result.
FreedSizes free_traced_sizes(Editor& editor, const Plan& plan, ModelInputs& inputs, RecurrenceTable& table,
                             Warnings& warnings);
/// Fixes those of the freed sizes for which the user gave another number.
void fix_freed_sizes(Editor& editor, const Plan& plan, ModelInputs& inputs);
/// Runs the pass of src/dynamic/, and warns of what it guessed. This comes before simplifying, which would fold what
/// the model measures behind a Reshape to the traced length.
dynamic::Outcome make_length_dynamic(Editor& editor, const dynamic::TracedDim& dim, dynamic::Checks checks,
                                     Warnings& warnings);

// ---- loops.cpp

/// Makes a Scan node of each Loop that can be one, and records why the others stay.
void loops_to_scans(Editor& editor, RecurrenceTable& table);
/// Ends the reason why a Loop is no Scan with the flags that would unroll it. It is empty if none would.
std::string hint_to_unroll(const Site& loop);
/// Records what --loops would do with each Loop. The model stays as it is.
void advise_on_loops(const Editor& editor, RecurrenceTable& table);

// ---- streaming.cpp

/// Makes the model take its inputs in chunks. Its Loops become Scans for that, and its other recurrences stay the nodes
/// that they are. `checks` says how closely a traced length is looked for.
stream::Streamed stream_along_time(Editor& editor, const ModelInputs& inputs, const stream::Means& means,
                                   const StatePairs& own_states, dynamic::Checks checks, RecurrenceTable& table,
                                   Warnings& warnings);

// ---- sequence.cpp

/// Makes one call of the model do what many did, with as little of the work in a loop as can be.
SequenceReport do_many_calls_in_one(Editor& editor, const Plan& plan, const ManyCalls& calls, RecurrenceTable& table,
                                    Warnings& warnings);

// ---- exposure.cpp and exposure_check.cpp

struct Exposure {
  std::vector<CarriedState> states;
  /// The labels of the recurrences whose states all reach the caller, through new inputs or through the model's own.
  NameSet with_all_states_carried;
};

/// Gives the named recurrences, or all if there are no names, inputs and outputs for their states. Fails if none gets
/// any.
Exposure expose_recurrent_states(Editor& editor, const std::vector<std::string>& names, RecurrenceTable& table,
                                 Warnings& warnings);

/// What it takes to run a model with exposed states in chunks.
struct ChunkAnalysis {
  Chunking chunking;            // It has no inputs if no axis may be time.
  bool is_reach_known = false;  // Whether the streaming rules could tell how many steps the model looks back.
  std::string refusal;          // If it is not empty, it says why chunks would not give what the whole gives.
};

/// Streams a copy of the original, to learn whether a chunk needs more than the exposed states.
ChunkAnalysis analyze_chunks(const Model& original, const InputChoices& choices, const Exposure& exposure);

// ---- unroll_limits.cpp

/// Records each declared length that is also a fixed size of the inputs. This comes before stale sizes are cleared.
void note_plausible_lengths(Editor& editor, const Dims& dims, RecurrenceTable& table);
/// Records the other declared lengths, and refuses nested Scans that would pass the limit on nodes. The inner ones are
/// unrolled first, so the Unroller would meet that limit only after most of the work.
void check_unrolled_size(Editor& editor, const Plan& plan, const Dims& dims, RecurrenceTable& table);

// ---- convert.cpp

/// Imports each recurrence, transforms its Scans, and emits them. `seen_rows` is null unless the weights are
/// calibrated.
void convert_recurrences(Editor& editor, const Destination& destination, const Dims& dims,
                         const SeenRowsByMatrix* seen_rows, RecurrenceTable& table, Warnings& warnings);

// ---- refused_nodes.cpp

/// Fails with every refused recurrence and its reason, if there is one.
void require_none_refused(Editor& editor, const Plan& plan, const RecurrenceTable& table);

// ---- merge.cpp

/// Merges the new Scans where that is faster, and makes one layer of two new ones that run in opposite directions.
void merge_side_by_side(Editor& editor, const Destination& destination, RecurrenceTable& table);

// ---- branches.cpp

/// A runtime checks every branch as it loads a model, also one that no run takes. So this fails if the sizes that were
/// fixed do not fit one.
void require_valid_branches(Editor& editor, const Model& original);

// ---- fit.cpp and unsupported.cpp

/// Also applies those of the speedups that rewrite single nodes.
void simplify_and_fuse(Editor& editor, const std::set<Speedup>& speedups);

/// Simplifies the model, decomposes what the destination lacks, and works around the faults of its runtime. Returns
/// whether it added guards against those.
bool fit_to_the_runtime(Editor& editor, const Destination& destination, const workarounds::OwnPatterns& own,
                        const workarounds::Changes& changes, Findings& findings);

/// Counts the nodes that the target does not run. Fails on them, unless the runtime has a fallback or the user allows
/// it.
void require_supported(Editor& editor, const Destination& destination, bool has_guards,
                       std::map<std::string, int64_t>& unsupported, Warnings& warnings);

void lower_to_result_opset(Editor& editor, const Plan& plan, const Opsets& opsets, Warnings& warnings);

// ---- verification.cpp

/// The models from earlier stages that the result is compared with.
struct EarlierModels {
  const Model& original;
  /// The model once its steps are rolled and its sizes freed. It is set only if it stands in for the original
  /// somewhere, which lacks its Scans and takes only the traced sizes.
  std::optional<Model> prepared;
  std::optional<BatchOfRows> batch;
  /// The model with its states exposed and nothing else done, if the result has 8-bit weights. Their error could hide
  /// what looks across the cut between two chunks.
  std::optional<Model> in_floats;
};

/// Reads the samples, and fits them to a model that has the inputs of the result.
std::unique_ptr<ModelPair> pair_to_calibrate_with(const Model& model, const EarlierModels& earlier, const Plan& plan,
                                                  const ConversionDetails& details);
Verification verify(const EarlierModels& earlier, const Model& result, const Plan& plan,
                    const ConversionDetails& details, const std::optional<ChunkAnalysis>& exposure, Warnings& warnings);

// ---- metadata.cpp and short_names.cpp

/// Keeps true what the file says beside its nodes: annotations, training and the description of a stream.
void update_metadata(Editor& editor, const Model& original, const Plan& plan, bool has_changed, Warnings& warnings);

/// In a small 8-bit model, the names of the new values would take as much room as the weights.
void shorten_new_names(Editor& editor, const Model& original, const RecurrenceTable& table);

}  // namespace scanify
