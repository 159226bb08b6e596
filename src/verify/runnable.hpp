#pragma once

#include "onnx_rewrite/model.hpp"
#include "scanify/report.hpp"
#include "src/common.hpp"

namespace scanify {

/// Works round ONNX Runtime's gaps: each recurrent node that it would refuse or misread gives way to an equivalent
/// native one, and an empty sequence, on which it would abort, becomes an error. The last value of each of `states`
/// becomes an output. Returns a note on each change that a reader should know of.
std::vector<std::string> make_runnable(Model& model, const std::vector<StateReport>& states);

}  // namespace scanify
