# Components: "program" is the executable with its library, "development" what find_package needs, "python" the module,
# and "bundle", which is installed only when asked for, the libraries that those depend on.

include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(onnx-scanify PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
set_target_properties(onnx-scanify scanify PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
  # A wheel holds no links, so its library has one name.
  set_target_properties(scanify_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  set(bundle_folder onnx_scanify/lib)
  set(bundle_entry onnx_scanify/$<TARGET_FILE_NAME:scanify_python>)
  install(TARGETS scanify_python DESTINATION onnx_scanify COMPONENT python)
  install(TARGETS scanify DESTINATION ${bundle_folder} COMPONENT python)
  if(SCANIFY_LICENCES)
    install(DIRECTORY ${SCANIFY_LICENCES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/third-party COMPONENT python)
  endif()
else()
  set_target_properties(scanify PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
  set(bundle_folder ${CMAKE_INSTALL_LIBDIR})
  set(bundle_entry ${CMAKE_INSTALL_BINDIR}/$<TARGET_FILE_NAME:onnx-scanify>)
  set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/onnx-scanify)
  install(TARGETS onnx-scanify scanify EXPORT onnx-scanify COMPONENT program)
  install(DIRECTORY include/scanify TYPE INCLUDE COMPONENT development)
  install(EXPORT onnx-scanify FILE onnx-scanify-config.cmake NAMESPACE onnx-scanify:: DESTINATION ${config_folder} COMPONENT development)
  write_basic_package_version_file(onnx-scanify-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${PROJECT_BINARY_DIR}/onnx-scanify-config-version.cmake DESTINATION ${config_folder} COMPONENT development)
endif()

install(CODE "
  include([[${CMAKE_CURRENT_LIST_DIR}/Bundle.cmake]])
  bundle([[$<TARGET_FILE:scanify>]] \"\${CMAKE_INSTALL_PREFIX}/${bundle_folder}\" \"\${CMAKE_INSTALL_PREFIX}/${bundle_entry}\")"
  COMPONENT bundle EXCLUDE_FROM_ALL)
