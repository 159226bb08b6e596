#include "onnx_rewrite/system/mapped_file.hpp"

#include <sys/mman.h>
#include <cstdio>

#include "onnx_rewrite/error.hpp"

namespace onnx_rewrite {

std::shared_ptr<const char> map_file(const std::filesystem::path& path, size_t size) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  void* start = file ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0) : MAP_FAILED;
  if (start == MAP_FAILED) fail("cannot read {}: {}", quote(path.string()), std::generic_category().message(errno));
  return {static_cast<const char*>(start), [=](const char* /*bytes*/) { munmap(start, size); }};
}

}  // namespace onnx_rewrite
