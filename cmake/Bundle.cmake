# Runs at install time. Copies the libraries that `built_library` needs, except the C library's own, to `folder`, where
# its installed copy is, and points that and `entry`, the program or module that loads it, at them.
#
# The copies get file and symbol names of their own. A Python process may hold other versions of libstdc++, protobuf and
# ONNX, and the loader would otherwise mix them with these: by file name, and by symbols that are unique in a process.

cmake_policy(VERSION 3.25)
if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()

function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(bundle built_library folder entry)
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${built_library} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread))\\.so")
  cmake_path(GET built_library FILENAME own_name)
  set(files ${folder}/${own_name})
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE ${library} ${folder}/scanify-${name})
    run(patchelf --set-soname scanify-${name} ${folder}/scanify-${name})
    list(APPEND files ${folder}/scanify-${name})
    list(APPEND replacements --replace-needed ${name} scanify-${name})
    run(nm --dynamic --defined-only --format=just-symbols --without-symbol-versions ${library})
    string(APPEND symbols "${output}")
  endforeach()

  string(REGEX MATCHALL "[^\n]+" symbols "${symbols}")
  list(FILTER symbols INCLUDE REGEX "^_")  # C++ and its runtime, not version names or C interfaces.
  list(REMOVE_DUPLICATES symbols)
  list(TRANSFORM symbols REPLACE "^.+$" "\\0 \\0.scanify\n")
  file(WRITE ${folder}/renames ${symbols})
  foreach(file IN LISTS files entry)
    cmake_path(GET file PARENT_PATH parent)
    file(RELATIVE_PATH to_folder ${parent} ${folder})
    run(patchelf ${replacements} ${file})
    run(patchelf --rename-dynamic-symbols ${folder}/renames ${file})
    # The versions of the C++ runtime's symbols too, or auditwheel takes them for demands on the system's copy.
    run(env LC_ALL=C sed --in-place -e s/GLIBCXX_3[.]/SCANIFY_3./g -e s/CXXABI_1[.]/SCNABI_1./g ${file})
    run(patchelf --force-rpath --set-rpath "$ORIGIN/${to_folder}" ${file})
  endforeach()
  file(REMOVE ${folder}/renames)
endfunction()
