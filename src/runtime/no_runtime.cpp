// Takes the place of runtime.cpp in a build without ONNX Runtime.

#include "scanify/scanify.hpp"
#include "src/runtime/runtime.hpp"

namespace scanify {

bool can_verify() { return false; }

struct Runtime::Loaded {};

Runtime::Runtime(const std::filesystem::path& /*model*/, Optimization /*optimization*/) {
  fail("this build has no ONNX Runtime");
}

Runtime::~Runtime() = default;

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
NamedLists Runtime::run(const NamedTensors& /*feeds*/, const Carried& /*carried*/) const { return {}; }

}  // namespace scanify
