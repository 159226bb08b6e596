#include "onnx_rewrite/system/standard_streams.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <initializer_list>

namespace onnx_rewrite {

void reserve_standard_streams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

bool is_terminal(StandardStream stream) { return isatty(static_cast<int>(stream)) != 0; }

bool is_open_only_for_reading(int descriptor) { return (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY; }

}  // namespace onnx_rewrite
