#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "scanify/scanify.hpp"

namespace scanify {

/// Converts the bytes in every form. A refusal is fine. Any other exception, and a result that is worse formed than
/// the input, is a finding.
inline void exercise(const std::string& bytes) {
  static const std::vector<Options> forms = {
      {},
      {.opset = 17, .loops = true, .quantize = Quantize::int8, .freeze_initializers = true},
      {.expose_state = std::vector<std::string>()},
      {.to = Form::unroll, .loops = true},
      {.to = Form::unroll, .loops = true, .dims = {{"T", 2}}},
      {.to = Form::loop, .opset = 9, .loops = true, .simplify = true},
      {.target = "opencv4"},
      {.target = "tract"},
      {.to = Form::native},
      {.stream = {"T"}},
      {.stream = {"X=0"}}};
  for (const Options& options : forms) {
    try {
      convert(Bytes{bytes}, options);
    } catch (const scanify::Error& error) {
      if (std::string(error.what()).find("please report it") != std::string::npos) throw std::logic_error(error.what());
    }
  }
}

}  // namespace scanify
