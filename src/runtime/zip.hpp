// Reads the zip archives that NumPy writes as .npz.
#pragma once

#include <vector>

#include "onnx_rewrite/tensor/storage.hpp"
#include "src/common.hpp"

namespace scanify {

struct ZipMember {
  std::string name;
  uint64_t method = 0;
  uint64_t checksum = 0;
  int64_t packed_size = 0;
  int64_t size = 0;
  int64_t header_at = 0;
};

bool is_zip(const Storage& file);

std::vector<ZipMember> zip_members(const Storage& archive);

/// A member that is not compressed stays in the archive. Any other is unpacked into memory.
std::shared_ptr<const Storage> zip_contents(const std::shared_ptr<const Storage>& archive, const ZipMember& member);

}  // namespace scanify
