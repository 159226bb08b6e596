find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(scanify_python STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN scanify native.cpp)
target_include_directories(scanify_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(scanify_python PRIVATE scanify)

# With the sources linked in beside the module, the build folder holds a package that the tests can import.
set(package ${CMAKE_CURRENT_BINARY_DIR}/onnx_scanify)
set_target_properties(scanify_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} onnx_scanify/*.py)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
endforeach()
