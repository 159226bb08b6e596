// The axes of the model's inputs along which it is cut.
#pragma once

#include "onnx_rewrite/analysis/fact.hpp"
#include "src/common.hpp"

namespace scanify::stream {

/// The lengths of the inputs that a model is right for: those that leave the same remainder as `example`.
struct AdmittedLengths {
  int64_t multiple = 1;
  int64_t example = 0;

  int64_t remainder() const { return example % multiple; }
};

struct TimeAxes {
  std::map<std::string, int64_t> by_input;
  std::string dim_name;
  std::optional<int64_t> traced_length;  // It is set if the inputs declared a fixed length.
  AdmittedLengths admitted;              // Once that is freed, the model may hold only for these.
};

/// Reads requests of the forms DIM and INPUT=AXIS, and gives all those axes one name in place of any fixed size. It
/// also names the inputs' other dynamic dimensions, so that the shapes of states can refer to them.
TimeAxes make_time_axes_dynamic(GraphProto& graph, const std::vector<std::string>& requests);

/// Fixes the axes at this length, or makes them dynamic again.
void set_length(GraphProto& graph, const TimeAxes& time, std::optional<int64_t> length);

}  // namespace scanify::stream
