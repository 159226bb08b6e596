cmake_minimum_required(VERSION 3.25)
project(convert-example LANGUAGES CXX)

set(SCANIFY_GIT "" CACHE STRING "A git URL to build onnx-scanify from, in place of an installed one")
set(SCANIFY_GIT_TAG main CACHE STRING "The branch, tag or commit to take from there")

if(SCANIFY_GIT)
  include(FetchContent)
  FetchContent_Declare(onnx-scanify GIT_REPOSITORY ${SCANIFY_GIT} GIT_TAG ${SCANIFY_GIT_TAG})
  FetchContent_MakeAvailable(onnx-scanify)
else()
  find_package(onnx-scanify 1.0 REQUIRED)
endif()

add_executable(convert-example main.cpp)
target_link_libraries(convert-example PRIVATE onnx-scanify::scanify)
