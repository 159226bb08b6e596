#include "onnx_rewrite/system/temporary.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <mutex>

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {
namespace {

namespace fs = std::filesystem;

constexpr std::array kEndingSignals = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXCPU};

// Newest first, so that files come before their folder. It changes only while signals are held.
std::list<std::string> temporaries;
std::mutex temporaries_mutex;

void remove_temporaries_and_end(int number) {
  for (const std::string& path : temporaries) {
    if (unlink(path.c_str()) != 0) rmdir(path.c_str());
  }
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

fs::path new_folder() {
  std::string path = fs::temp_directory_path() / "onnx-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) fail("cannot create {}; set TMPDIR to a folder that is writable", quote(path));
  return path;
}

}  // namespace

void remove_temporaries_on_signals() {
  // A file size limit then fails the write, which cleans up after itself.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const SignalsHeld held;
  for (const int number : kEndingSignals) {
    // One that is ignored, as under nohup, stays so.
    if (std::signal(number, remove_temporaries_and_end) == SIG_IGN) static_cast<void>(std::signal(number, SIG_IGN));
  }
}

SignalsHeld::SignalsHeld() {
  sigset_t held{};
  sigemptyset(&held);
  for (const int number : kEndingSignals) sigaddset(&held, number);
  pthread_sigmask(SIG_BLOCK, &held, &before_);
}

SignalsHeld::~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

TemporaryPath::TemporaryPath(const fs::path& path) {
  const SignalsHeld held;
  const std::scoped_lock lock(temporaries_mutex);
  entry_ = temporaries.insert(temporaries.begin(), path);
}

TemporaryPath::~TemporaryPath() {
  std::error_code ignored;
  fs::remove_all(*entry_, ignored);
  const SignalsHeld held;
  const std::scoped_lock lock(temporaries_mutex);
  temporaries.erase(entry_);
}

void TemporaryPath::keep() {
  const SignalsHeld held;
  const std::scoped_lock lock(temporaries_mutex);
  entry_->clear();
}

TemporaryFolder::TemporaryFolder(const SignalsHeld& /*held*/) : TemporaryPath(new_folder()) {}

}  // namespace onnx_rewrite
