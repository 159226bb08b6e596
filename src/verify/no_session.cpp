// Takes the place of session.cpp in a build without ONNX Runtime.

#include "scanify/scanify.hpp"
#include "src/verify/session.hpp"

namespace scanify {

bool can_verify() { return false; }

struct Session::Loaded {};

Session::Session(const Model& /*model*/) { fail("this build has no ONNX Runtime"); }

Session::~Session() = default;

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
NamedLists Session::run_for_lists(const NamedTensors& /*feeds*/) const { return {}; }

}  // namespace scanify
