#define DOCTEST_CONFIG_IMPLEMENT
#include "tests/support/support.hpp"

namespace scanify {
namespace {

bool lacked_something = false;

}  // namespace

bool is_available(bool is_there) {
  lacked_something = lacked_something || !is_there;
  return is_there;
}

}  // namespace scanify

/// ONNX Runtime never frees what it learns about the processor.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer's name for it
extern "C" __attribute__((visibility("default"))) const char* __lsan_default_suppressions() { return "leak:cpuinfo_"; }

int main(int count, char** words) {
  constexpr int kSkipped = 77;  // As CTest is told.
  const int status = doctest::Context(count, words).run();
  return status == 0 && scanify::lacked_something ? kSkipped : status;
}
