#define DOCTEST_CONFIG_IMPLEMENT
#include "tests/support/support.hpp"

namespace scanify {
namespace {

bool lacked_runtime = false;

}  // namespace

bool has_runtime() {
  lacked_runtime = !can_verify();
  return can_verify();
}

}  // namespace scanify

/// ONNX Runtime never frees what it learns about the processor.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer's name for it
extern "C" __attribute__((visibility("default"))) const char* __lsan_default_suppressions() { return "leak:cpuinfo_"; }

int main(int count, char** words) {
  constexpr int kSkipped = 77;  // As CTest is told.
  const int status = doctest::Context(count, words).run();
  return status == 0 && scanify::lacked_runtime ? kSkipped : status;
}
