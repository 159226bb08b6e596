# How the project's own code is compiled. None of it reaches a project that depends on this one.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # False alarms inside its own standard library.
  add_compile_options(-Wno-array-bounds -Wno-free-nonheap-object -Wno-maybe-uninitialized -Wno-restrict -Wno-stringop-overread)
endif()
if(SCANIFY_WERROR)
  add_compile_options(-Werror)
endif()
if(SCANIFY_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # Tracing each comparison would take a third of a fuzzer's time. Those of strings are traced all the same.
    add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp)
  endif()
endif()

# Nearly every file reads ONNX's generated header and instantiates the same containers, which takes longer than the file
# itself. So the files of a target are compiled in batches, and their private names must differ. Where each file
# is on its own, as for clang-tidy, those headers are precompiled.
function(scanify_compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SCANIFY_UNITY} UNITY_BUILD_BATCH_SIZE 36)
  if(NOT SCANIFY_UNITY)
    target_precompile_headers(${target} PRIVATE <onnx/onnx_pb.h> <fmt/format.h> <fmt/ranges.h> <algorithm>
                                                <filesystem> <memory_resource> <unordered_map>)
  endif()
endfunction()
