// Takes the place of this folder in a build without ONNX Runtime.

#include "scanify/scanify.hpp"
#include "src/verify/verify.hpp"

namespace scanify {

bool can_verify() { return false; }

// NOLINTNEXTLINE(performance-unnecessary-value-param)
Verification compare_models(Model /*expected*/, Model /*actual*/, const CompareOptions& /*options*/, const std::vector<StateReport>& /*states*/) {
  fail("this build has no ONNX Runtime");
}

}  // namespace scanify
