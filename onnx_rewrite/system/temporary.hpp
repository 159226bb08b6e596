#pragma once

#include <csignal>
#include <filesystem>
#include <list>
#include <string>

namespace onnx_rewrite {

/// Makes Ctrl-C and the other signals that end a process remove the temporary paths first. This is for a program to
/// call, not a library. Its other threads must start under `SignalsHeld`.
void remove_temporaries_on_signals();

/// While it lives, those signals wait. A thread or a process that starts meanwhile never gets them.
class SignalsHeld {
 public:
  SignalsHeld();
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld();

 private:
  sigset_t before_{};
};

/// A file or folder, which need not exist yet. It is removed with this object, or by a signal. A signal removes a
/// folder only if all that is in it has an object of its own.
class TemporaryPath {
 public:
  explicit TemporaryPath(const std::filesystem::path& path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  std::filesystem::path path() const { return *entry_; }
  /// From now on it stays, and this object no longer knows its path.
  void keep();

 private:
  std::list<std::string>::iterator entry_;
};

/// A new folder under TMPDIR.
class TemporaryFolder : public TemporaryPath {
 public:
  /// The argument keeps a signal from falling between making the folder and listing it.
  explicit TemporaryFolder(const SignalsHeld& held = {});
};

}  // namespace onnx_rewrite
