#include <cstdint>

#include "tests/fuzz/exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  scanify::exercise({data, size});
  return 0;
}
