#pragma once

#include <map>
#include <memory>

#include "onnx_rewrite/model.hpp"
#include "src/common.hpp"

namespace scanify {

using NamedTensors = std::map<std::string, Tensor>;

/// A model loaded in ONNX Runtime, as it would be from its file. Everything fails with ONNX Runtime's reason.
class Session {
 public:
  explicit Session(const Model& model);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Leaves out the feeds that the model does not take, and the outputs that are no tensors of numbers.
  NamedTensors run(const NamedTensors& feeds) const;

 private:
  struct Loaded;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace scanify
