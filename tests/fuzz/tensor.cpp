#include "src/runtime/tensor_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    scanify::parse_tensor({data, size}).bytes();
  } catch (const scanify::InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is no finding
  }
  return 0;
}
