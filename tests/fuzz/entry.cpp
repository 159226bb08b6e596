// Is compiled once for each fuzzer, with EXERCISE as the name of its function.

#include "tests/fuzz/exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  scanify::EXERCISE({data, size});
  return 0;
}
