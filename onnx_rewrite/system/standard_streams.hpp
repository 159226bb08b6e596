#pragma once

#include <cstdint>

namespace onnx_rewrite {

enum class StandardStream : uint8_t { output = 1, error = 2 };

/// Opens each closed standard stream on /dev/null. A file that is opened later would otherwise take its number, and get
/// what is printed.
void reserve_standard_streams();

bool is_terminal(StandardStream stream);
bool is_open_only_for_reading(int descriptor);

}  // namespace onnx_rewrite
