#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "onnx_rewrite/graph/walk.hpp"
#include "onnx_rewrite/tensor/tensor.hpp"
#include "src/common.hpp"

namespace scanify {

using NamedTensors = std::map<std::string, Tensor>;
/// An output. A tensor is a list of one, and an empty optional a list of none.
using List = std::vector<Tensor>;
using NamedLists = std::map<std::string, List>;

/// The name of an input, by that of the output which feeds it.
using Carried = std::map<std::string, std::string>;

inline NameSet inputs_among(const Carried& carried) {
  NameSet inputs;
  for (const auto& [output, input] : carried) inputs.insert(input);
  return inputs;
}

/// How much of ONNX Runtime's optimizer works on a model. Users get all of it by default.
enum class Optimization : uint8_t { all, basic, none };

/// A model loaded in ONNX Runtime, in this process. Everything fails with ONNX Runtime's reason.
class Runtime {
 public:
  Runtime(const std::filesystem::path& model, Optimization optimization);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  /// Leaves out the feeds that the model does not take. A text comes as a whole number that stands for it. Adds what
  /// the nodes of probe.hpp saw. The outputs in `carried` are not returned: the next run gets each as the input that it
  /// is mapped to, without a copy.
  NamedLists run(const NamedTensors& feeds, const Carried& carried = {}) const;

 private:
  struct Loaded;
  std::unique_ptr<Loaded> loaded_;
};

/// Keeps only the outputs that are single tensors.
inline NamedTensors tensors_in(const NamedLists& outputs) {
  NamedTensors tensors;
  for (const auto& [name, list] : outputs) {
    if (list.size() == 1) tensors.emplace(name, list[0]);
  }
  return tensors;
}

}  // namespace scanify
