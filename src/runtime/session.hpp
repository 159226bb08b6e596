#pragma once

#include <list>
#include <optional>

#include "onnx_rewrite/file/temporary.hpp"
#include "onnx_rewrite/model.hpp"
#include "src/runtime/child_process.hpp"
#include "src/runtime/runtime.hpp"

namespace scanify {

/// A model loaded in ONNX Runtime, as it would be from its file, in a process of its own. Everything fails with ONNX
/// Runtime's reason, or says that it crashed.
class Session {
 public:
  explicit Session(const Model& model, Optimization optimization = Optimization::all);

  /// As `Runtime::run`. After a crash it loads the model again.
  NamedLists run(const NamedTensors& feeds);
  /// Frees its memory until the next run.
  void unload() { process_.reset(); }

 private:
  void start();
  NamedLists exchange(const std::optional<NamedTensors>& feeds);

  Optimization optimization_;
  TemporaryFolder folder_;
  std::list<TemporaryPath> files_;
  std::unique_ptr<ChildProcess> process_;  // Null after a crash, and while it is unloaded.
};

}  // namespace scanify
