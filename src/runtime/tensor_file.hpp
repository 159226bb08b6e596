#pragma once

#include <filesystem>

#include "onnx_rewrite/tensor/tensor.hpp"
#include "src/common.hpp"

namespace scanify {

struct TensorFile {
  Tensor tensor;     // The data of a .npy file stays in the file.
  std::string name;  // Only a TensorProto may have one.
  bool is_in_fortran_order = false;
};

/// NumPy's .npy in any version, byte order or element order, or else a TensorProto.
TensorFile parse_tensor_file(const std::shared_ptr<const Storage>& file);

/// What `read` gives. Its errors get the file's name.
template <class Read>
auto naming_in_errors(const std::filesystem::path& path, const Read& read) {
  try {
    return read();
  } catch (const InputError& error) {
    fail("cannot read {}: {}", quote(path.string()), error.what());
  }
}

/// Fails, naming the file, if it holds neither.
TensorFile open_tensor_file(const std::filesystem::path& path);

/// Some entries along the first axis, in memory. The rest of the file is never held.
Tensor read_entries(const TensorFile& file, int64_t start, int64_t count);

}  // namespace scanify
