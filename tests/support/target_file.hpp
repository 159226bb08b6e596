#pragma once

#include "onnx_rewrite/system/temporary.hpp"
#include "tests/support/support.hpp"

namespace scanify {

struct TargetFile {
  /// A target with plain arithmetic, and these operators and keys.
  Options with(const std::string& operators, const std::string& keys = "", Options options = {}) const {
    return holding(fmt::format(R"({{"operators": ["Add", "Sub", "Mul", "Sigmoid", "Tanh", "MatMul", "Concat", "Reshape",
                                   "Transpose", "Slice" {}] {}}})",
                               operators, keys),
                   std::move(options));
  }

  Options holding(const std::string& text, Options options = {}) const {
    options.target = write_file(folder.path() / "npu.json", text);
    return options;
  }

  TemporaryFolder folder;
};

}  // namespace scanify
