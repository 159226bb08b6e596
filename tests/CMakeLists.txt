find_package(doctest REQUIRED)
include(${doctest_DIR}/doctest.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp fuzz/exercise.cpp)
add_executable(scanify_tests ${sources})
target_link_libraries(scanify_tests PRIVATE scanify_internals doctest::doctest nlohmann_json::nlohmann_json)
# ONNX's Python package carries its cases for each operator.
find_path(SCANIFY_NODE_CASES test_abs PATH_SUFFIXES lib/python3.11/site-packages/onnx/backend/test/data/node)
target_compile_definitions(scanify_tests PRIVATE SCANIFY_ROOT="${PROJECT_SOURCE_DIR}"
                                                 SCANIFY_NODE_CASES="${SCANIFY_NODE_CASES}"
                                                 SCANIFY_SLOWDOWN=$<IF:$<BOOL:${SCANIFY_SANITIZE}>,5,1>)
target_compile_options(scanify_tests PRIVATE -O0)  # They take longer to optimize than to run.
scanify_compile_together(scanify_tests)
# Gives each file of a batch a namespace of its own.
set_target_properties(scanify_tests PROPERTIES UNITY_BUILD_UNIQUE_ID THIS_TEST_FILE)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
doctest_discover_tests(scanify_tests PROPERTIES SKIP_RETURN_CODE 77)

if(SCANIFY_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_library(fuzz_exercise OBJECT EXCLUDE_FROM_ALL fuzz/exercise.cpp)
  target_link_libraries(fuzz_exercise PUBLIC scanify_convert)
  target_compile_definitions(fuzz_exercise PRIVATE SCANIFY_ROOT="${PROJECT_SOURCE_DIR}")
  foreach(name model target flags samples)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz/entry.cpp)
    target_compile_definitions(fuzz_${name} PRIVATE EXERCISE=exercise_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_exercise scanify_internals)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
  target_sources(fuzz_model PRIVATE fuzz/model_mutator.cpp)
endif()
