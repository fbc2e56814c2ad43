if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

find_package(OpenMP REQUIRED COMPONENTS CXX)

foreach(loop fma read)
  add_executable(${loop}-loop ${loop}_loop.cpp)
  target_compile_options(${loop}-loop PRIVATE -O3 -ffp-contract=fast -mprefer-vector-width=512)
  target_link_libraries(${loop}-loop PRIVATE OpenMP::OpenMP_CXX)
  set_target_properties(${loop}-loop PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
endforeach()
