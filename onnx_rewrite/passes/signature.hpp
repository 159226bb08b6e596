#pragma once

// Changes to what a model takes from its caller.

#include <map>

#include <variant>
#include "onnx_rewrite/analysis/fact.hpp"

namespace onnx_rewrite {

bool has_overridable_initializer(const ModelProto& model);
bool has_dynamic_dims(const GraphProto& graph);
/// Gives each dimension of the inputs and outputs that has neither a size nor a name a name of its own.
void name_dynamic_dims(GraphProto& graph);

/// Takes the initializers off the list of inputs, which makes them constants.
void freeze_initializers(ModelProto& model);

/// Before IR version 4 every initializer is listed as an input and is a constant all the same.
void raise_to_ir_4(ModelProto& model);

/// The shapes that a caller gives some inputs. A size is a number, or the name of a dynamic dimension.
using GivenShape = std::vector<std::variant<int64_t, std::string>>;
using GivenShapes = std::map<std::string, GivenShape>;

struct FixedInputs {
  Dims dims;  // Every name that has a size.
  std::map<std::string, Tensor> values;
};

/// Fixes the inputs' named dimensions, and the shapes of the named inputs. `settings` are texts for `read_setting`, and
/// fix their inputs' shapes too. A name in a shape renames that dimension. Fails on a name that the model lacks, and on
/// a size that contradicts it.
FixedInputs fix_inputs(GraphProto& graph, Dims dims, const GivenShapes& shapes,
                       const std::map<std::string, std::string>& settings);

}  // namespace onnx_rewrite
