# Runs at install time, given `programs` and the `environment` they were built in. It copies their libraries to
# lib/dnnsweep, where they hide no system library, points the installed programs there, and adds the licences.
cmake_policy(VERSION 3.28)
if(POLICY CMP0207)  # paths are normalised before they are matched
  cmake_policy(SET CMP0207 NEW)
endif()

set(glibc "^(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|util|resolv)\\.so.*)")
set(nvidia "^lib(cuda|cudart|cudnn.*|cublas.*|nvrtc.*|nvidia-.*)\\.so")
set(compiled_in cli11 eigen fast-cpp-csv-parser inja libboost-headers nlohmann_json plotly)

set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM linux+elf)
set(CMAKE_GET_RUNTIME_DEPENDENCIES_TOOL objdump)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} PRE_EXCLUDE_REGEXES "${glibc}" "${nvidia}"
  RESOLVED_DEPENDENCIES_VAR libraries CONFLICTING_DEPENDENCIES_PREFIX duplicate)
foreach(name IN LISTS duplicate_FILENAMES)  # the CUDA toolkit's environment has a C++ library too
  find_file(own "${name}" PATHS "${environment}/lib" NO_DEFAULT_PATH NO_CACHE REQUIRED)
  list(APPEND libraries "${own}")
  unset(own)
endforeach()
file(INSTALL ${libraries} DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/dnnsweep" TYPE SHARED_LIBRARY FOLLOW_SYMLINK_CHAIN)

# The compiler writes its environment into every program's search path, so the path is replaced entirely. On this machine
# the folders with NVIDIA's libraries stay in it; elsewhere the system's search finds those.
foreach(program IN LISTS programs)
  file(READ_ELF "${program}" RPATH rpath RUNPATH runpath)
  set(search_path "$ORIGIN/../lib/dnnsweep")
  foreach(folder IN LISTS rpath runpath)
    file(GLOB nvidia_libraries "${folder}/libcudnn.so*" "${folder}/libcublasLt.so*")
    if(nvidia_libraries AND NOT for_other_machines)
      string(APPEND search_path ":${folder}")
    endif()
  endforeach()
  cmake_path(GET program FILENAME name)
  file(RPATH_SET FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/${name}" NEW_RPATH "${search_path}")
  unset(rpath)
  unset(runpath)
endforeach()

# The packages that the libraries came from. scripts/setup.sh gathers their licences in the environment.
set(packages ${compiled_in})
file(GLOB records "${environment}/conda-meta/*.json")
foreach(record IN LISTS records)
  file(READ "${record}" files)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    string(FIND "${files}" "\"lib/${name}\"" place)
    if(place GREATER -1)
      string(JSON package GET "${files}" name)
      list(APPEND packages ${package})
    endif()
  endforeach()
endforeach()
list(TRANSFORM packages REPLACE "^(libgcc|libgomp|libstdcxx)$" gcc-libs)  # one licence, which they install themselves
list(REMOVE_DUPLICATES packages)
foreach(package IN LISTS packages)
  if(EXISTS "${environment}/share/licenses/${package}")
    file(INSTALL "${environment}/share/licenses/${package}" DESTINATION "${CMAKE_INSTALL_PREFIX}/share/doc/dnnsweep/licenses")
  else()
    message(WARNING "No licence of ${package} was found. Add it before passing this installation on.")
  endif()
endforeach()
