#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

namespace onnx_rewrite {

/// The other process is gone.
class Disconnected : public std::exception {};

/// One end of a connection between two processes, which carries whole messages.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  void send(std::string_view message) const;
  std::string receive() const;
  /// Returns false if nothing came to receive in that time.
  bool wait(std::chrono::milliseconds patience) const;

 private:
  int socket_;
};

/// A copy of this process that does some work, so that a crash in that work ends only the copy. It prints nothing, and
/// ends with this object or this process.
class ChildProcess {
 public:
  explicit ChildProcess(const std::function<void(const Channel&)>& work);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  Channel channel() const { return Channel(socket_); }
  /// Ends it, if it has not ended yet. Says what ended it, such as "Segmentation fault".
  std::string end();

 private:
  pid_t id_ = 0;
  int socket_ = -1;
};

}  // namespace onnx_rewrite
