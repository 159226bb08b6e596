#pragma once

#include <map>
#include <memory>

#include "onnx_rewrite/model.hpp"
#include "src/common.hpp"

namespace scanify {

using NamedTensors = std::map<std::string, Tensor>;
/// A tensor is a list of one, and an empty optional a list of none.
using NamedLists = std::map<std::string, std::vector<Tensor>>;

/// A model loaded in ONNX Runtime, as it would be from its file. Everything fails with ONNX Runtime's reason.
class Session {
 public:
  explicit Session(const Model& model);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Leaves out the feeds that the model does not take, and the outputs that hold anything but numbers.
  NamedLists run_for_lists(const NamedTensors& feeds) const;

  /// Only the single tensors among the outputs.
  NamedTensors run(const NamedTensors& feeds) const {
    NamedTensors tensors;
    for (const auto& [name, list] : run_for_lists(feeds)) {
      if (list.size() == 1) tensors.emplace(name, list[0]);
    }
    return tensors;
  }

 private:
  struct Loaded;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace scanify
