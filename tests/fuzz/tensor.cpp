#include "src/runtime/tensor_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    const scanify::TensorFile file = scanify::parse_tensor_file(scanify::computed_storage({data, size}));
    file.tensor.bytes();
    if (file.tensor.rank() > 0 && file.tensor.shape()[0] > 1) scanify::read_entries(file, 1, 1);
  } catch (const scanify::InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is no finding
  }
  return 0;
}
