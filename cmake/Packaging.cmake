# `cmake --install` and CPack: the programs with their libraries, in a tree that can be moved anywhere.

get_property(programs GLOBAL PROPERTY DNNSWEEP_PROGRAMS)
add_custom_target(programs)
add_dependencies(programs ${programs} python_workers mpi_plugin)

list(TRANSFORM programs REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE program_files)
set(library_prefix "${fmt_DIR}/../../..")  # the environment that the libraries come from
cmake_path(NORMAL_PATH library_prefix)

install(PROGRAMS ${program_files} scripts/nightly.sh DESTINATION bin)
install(CODE "
  set(programs \"${program_files}\")
  set(environment \"${library_prefix}\")
  set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")")
install(SCRIPT "${CMAKE_CURRENT_LIST_DIR}/InstallLibraries.cmake")
set(completion "${PROJECT_BINARY_DIR}/dnnsweep.bash")
install(CODE "execute_process(COMMAND \"$<TARGET_FILE:dnnsweep>\" completion bash
  OUTPUT_FILE \"${completion}\" COMMAND_ERROR_IS_FATAL ANY)")
install(FILES "${completion}" DESTINATION share/bash-completion/completions RENAME dnnsweep)
install(DIRECTORY configs DESTINATION share/dnnsweep FILES_MATCHING PATTERN *.yaml)
install(DIRECTORY docs DESTINATION share/doc/dnnsweep)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/dnnsweep OPTIONAL)

set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_FILE_NAME "dnnsweep-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_CUSTOM_INSTALL_VARIABLES "for_other_machines=ON")
include(CPack)
