#pragma once

#include <functional>

#include "onnx_rewrite/model.hpp"
#include "scanify/scanify.hpp"

namespace scanify {

/// The public `convert_file`, for a caller that has something to store along with the result. `before_commit` gets the
/// final report just before the files take their names. If it fails, they do not.
Report convert_file(Source source, const std::filesystem::path& target, const Options& options,
                    const std::function<void(const Report&)>& before_commit);

struct Attempt {
  Report report;  // It has what the stages found, with no warning of flags that found nothing to act on.
  std::optional<onnx_rewrite::Model> result;
  std::string refusal;  // It is empty if there is a result.
};

/// The public `convert`, for a caller that tries many options on one model. It neither reads nor serializes weights
/// that it can leave in their file.
Attempt try_conversion(const onnx_rewrite::Model& model, const Options& options);

}  // namespace scanify
