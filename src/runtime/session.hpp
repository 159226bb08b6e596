#pragma once

#include <list>
#include <optional>

#include "onnx_rewrite/model.hpp"
#include "onnx_rewrite/system/child_process.hpp"
#include "onnx_rewrite/system/temporary.hpp"
#include "src/runtime/feeds.hpp"
#include "src/runtime/runtime.hpp"

namespace scanify {

/// A run was given up, since a Loop seemed to go on for ever.
class EndlessRun : public InputError {
 public:
  using InputError::InputError;
};

/// A model loaded in ONNX Runtime, as it would be from its file, in a process of its own. Everything fails with ONNX
/// Runtime's reason, or says that it crashed.
class Session {
 public:
  explicit Session(const Model& model, Optimization optimization = Optimization::all);

  /// This does what `Runtime::run` does. After a crash it loads the model again.
  NamedLists run(const NamedTensors& feeds, const Carried& carried = {}) { return run(feeds, carried, false); }
  /// Runs on values that are not the user's own, on which a Loop may never end. Such a run gets some seconds, and
  /// more if earlier runs were slow.
  NamedLists try_run(const NamedTensors& feeds) { return run(feeds, {}, has_loop_); }
  /// `run` if the feeder gives only the user's own values, and `try_run` if it makes some up.
  NamedLists run_feeds_of(const Feeder& feeder, const NamedTensors& feeds) {
    return feeder.makes_nothing_up() ? run(feeds) : try_run(feeds);
  }
  /// Frees its memory until the next run.
  void unload() { process_.reset(); }

 private:
  void start();
  NamedLists run(const NamedTensors& feeds, const Carried& carried, bool may_give_up);
  NamedLists exchange(const std::optional<NamedTensors>& feeds, const Carried& carried, bool may_give_up);

  Optimization optimization_;
  bool has_loop_;
  std::chrono::milliseconds longest_run_{0};
  TemporaryFolder folder_;
  std::list<TemporaryPath> files_;
  std::unique_ptr<ChildProcess> process_;  // Null after a crash, and while it is unloaded.
};

}  // namespace scanify
