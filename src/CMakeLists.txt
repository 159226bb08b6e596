file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/(runtime/(runtime|no_runtime)|cli/main)\\.cpp$")
add_library(scanify_convert OBJECT ${sources})
target_include_directories(scanify_convert PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(scanify_convert PRIVATE SCANIFY_VERSION="${PROJECT_VERSION}")
target_link_libraries(scanify_convert PUBLIC onnx_rewrite Threads::Threads PRIVATE cxxopts::cxxopts Eigen3::Eigen nlohmann_json::nlohmann_json)
scanify_compile_together(scanify_convert)

# The files in targets/ are compiled in, as the entries of a map.
file(GLOB target_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/targets/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${target_files})
set(entries "")
foreach(file ${target_files})
  cmake_path(GET file STEM LAST_ONLY name)
  file(READ ${file} text)
  string(APPEND entries "{\"${name}\", R\"json(${text})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT built_in_targets.inc CONTENT "@entries@" @ONLY)

# The only target that knows ONNX Runtime.
if(onnxruntime_FOUND)
  add_library(scanify_runtime OBJECT runtime/runtime.cpp)
  target_link_libraries(scanify_runtime PRIVATE onnxruntime::onnxruntime)
else()
  add_library(scanify_runtime OBJECT runtime/no_runtime.cpp)
endif()
target_link_libraries(scanify_runtime PUBLIC scanify_convert)

# For the tests, which reach past the public headers.
add_library(scanify_internals INTERFACE)
target_link_libraries(scanify_internals INTERFACE scanify_runtime)
target_sources(scanify_internals INTERFACE $<TARGET_OBJECTS:scanify_convert> $<TARGET_OBJECTS:scanify_runtime>)

# Shared, so that those who use it need neither ONNX nor protobuf, nor any particular version of them.
add_library(scanify SHARED)
add_library(onnx-scanify::scanify ALIAS scanify)
target_link_libraries(scanify PRIVATE scanify_convert scanify_runtime)
target_compile_features(scanify PUBLIC cxx_std_20)
target_include_directories(scanify PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

add_executable(onnx-scanify cli/main.cpp)
add_executable(onnx-scanify::onnx-scanify ALIAS onnx-scanify)
target_include_directories(onnx-scanify PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(onnx-scanify PRIVATE scanify)
