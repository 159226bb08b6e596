#include "onnx_rewrite/system/child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>

#include "onnx_rewrite/error.hpp"
#include "onnx_rewrite/system/temporary.hpp"

namespace onnx_rewrite {
namespace {

/// Repeats a call of `send` or `recv` until all the bytes are through.
template <class Byte, class Call>
void transfer(int socket, Byte* bytes, size_t count, Call call) {
  while (count > 0) {
    const ssize_t done = call(socket, bytes, count, MSG_NOSIGNAL);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) throw Disconnected();
    bytes += done;
    count -= done;
  }
}

/// Repeats a call that a signal has interrupted.
int despite_signals(const std::function<int()>& call) {
  int result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

/// A parent that is killed cannot end its child, whose work may never end.
[[noreturn]] void end_with_the_parent(pid_t parent) {
  while (getppid() == parent) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  _exit(0);
}

[[noreturn]] void run_as_child(const std::function<void(const Channel&)>& work, int socket, pid_t parent) noexcept {
  std::thread(end_with_the_parent, parent).detach();
  // The host program's crash handlers, and a core dump, are not for this process.
  for (const int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) static_cast<void>(std::signal(number, SIG_DFL));
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  const int own_socket = fcntl(socket, F_DUPFD, STDERR_FILENO + 1);
  const int nowhere = open("/dev/null", O_WRONLY);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, stream);
  work(Channel(own_socket));
  _exit(0);
}

[[noreturn]] void fail_to_start(int error) {
  fail("cannot start a process: {}", std::generic_category().message(error));
}

}  // namespace

void Channel::send(std::string_view message) const {
  const uint64_t size = message.size();
  transfer(socket_, reinterpret_cast<const char*>(&size), sizeof(size), ::send);
  transfer(socket_, message.data(), message.size(), ::send);
}

std::string Channel::receive() const {
  uint64_t size = 0;
  transfer(socket_, reinterpret_cast<char*>(&size), sizeof(size), ::recv);
  std::string message(size, '\0');
  transfer(socket_, message.data(), message.size(), ::recv);
  return message;
}

bool Channel::wait(std::chrono::milliseconds patience) const {
  pollfd watched{socket_, POLLIN, 0};
  const auto milliseconds = static_cast<int>(std::min<int64_t>(patience.count(), INT_MAX));
  return despite_signals([&] { return poll(&watched, 1, milliseconds); }) != 0;
}

ChildProcess::ChildProcess(const std::function<void(const Channel&)>& work) {
  // If another thread's child inherited this child's socket, a crash here would go unnoticed.
  static std::mutex starting;
  const std::scoped_lock lock(starting);
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) != 0) fail_to_start(errno);
  for (const int socket : sockets) fcntl(socket, F_SETFD, FD_CLOEXEC);
  const SignalsHeld held;  // Ctrl-C is for the parent to act on.
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) run_as_child(work, sockets[1], parent);
  const int error = errno;
  close(sockets[1]);
  socket_ = sockets[0];
  if (id_ > 0) return;
  close(socket_);
  fail_to_start(error);
}

ChildProcess::~ChildProcess() {
  end();
  close(socket_);
}

std::string ChildProcess::end() {
  const pid_t id = std::exchange(id_, 0);
  int status = 0;
  if (id > 0 && kill(id, SIGKILL) == 0) despite_signals([&] { return waitpid(id, &status, 0); });
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited";
}

}  // namespace onnx_rewrite
