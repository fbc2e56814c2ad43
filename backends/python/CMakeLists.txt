# The PyTorch and JAX workers: a launcher for each in bin/, and the package where they look for it.
set(package share/dnnsweep/python)

foreach(worker IN ITEMS torch torch-compile jax)
  string(REGEX REPLACE "-.*" "" framework ${worker})
  set(launcher "${PROJECT_BINARY_DIR}/bin/dnnsweep-backend-${worker}")
  configure_file(launcher.sh.in "${launcher}" @ONLY
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS "${launcher}" DESTINATION bin)
endforeach()

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.py)
foreach(module IN LISTS modules)
  set(copy "${PROJECT_BINARY_DIR}/${package}/${module}")
  add_custom_command(OUTPUT "${copy}" DEPENDS ${module} COMMENT "Copying ${module}" VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy "${CMAKE_CURRENT_SOURCE_DIR}/${module}" "${copy}")
  list(APPEND copies "${copy}")
  cmake_path(GET module PARENT_PATH folder)
  install(FILES ${module} DESTINATION "${package}/${folder}")
endforeach()
add_custom_target(python_workers ALL DEPENDS ${copies})
add_dependencies(python_workers dnnsweep-bandwidth)
