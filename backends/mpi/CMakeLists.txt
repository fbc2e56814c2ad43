# The plugin that the native workers load for a case of several ranks, and a link to its MPI's launcher.
option(DNNSWEEP_MPI "Build the MPI plugin if MPI is found" ON)
set(folder "${PROJECT_BINARY_DIR}/lib/dnnsweep")
set(plugin "${folder}/libdnnsweep-mpi.so")
add_custom_target(mpi_plugin)

if(DNNSWEEP_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  if(MPI_CXX_COMPILER)  # take that MPI's library and launcher, not those of the MPICH in CMAKE_PREFIX_PATH
    set(CMAKE_FIND_USE_CMAKE_PATH OFF)
    set(CMAKE_FIND_USE_CMAKE_ENVIRONMENT_PATH OFF)
    cmake_path(GET MPI_CXX_COMPILER PARENT_PATH mpi_programs)
    find_program(MPIEXEC_EXECUTABLE mpiexec HINTS "${mpi_programs}" NO_DEFAULT_PATH)
  endif()
  find_package(MPI 3 QUIET COMPONENTS CXX)
endif()
if(NOT DNNSWEEP_MPI OR NOT MPI_CXX_FOUND)
  message(STATUS "MPI is left out, so the native backends run only one rank")
  file(REMOVE "${plugin}" "${folder}/mpiexec")
  return()
endif()

add_library(dnnsweep-mpi MODULE mpi.cpp shared_memory.cpp)
target_compile_options(dnnsweep-mpi PRIVATE ${DNNSWEEP_OPTIMISATION})
target_link_libraries(dnnsweep-mpi PRIVATE MPI::MPI_CXX)
target_include_directories(dnnsweep-mpi PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(dnnsweep-mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}")
add_dependencies(mpi_plugin dnnsweep-mpi)
file(MAKE_DIRECTORY "${folder}")
if(MPIEXEC_EXECUTABLE)
  file(CREATE_LINK "${MPIEXEC_EXECUTABLE}" "${folder}/mpiexec" SYMBOLIC)
endif()

# MPI is large and belongs to its site, so an installation refers to the one that it was built with, and a package
# for other machines has none.
install(CODE "if(NOT for_other_machines)
  file(GLOB files [[${plugin}]] [[${folder}/mpiexec]])
  file(INSTALL \${files} DESTINATION \"\${CMAKE_INSTALL_PREFIX}/lib/dnnsweep\")
endif()")
