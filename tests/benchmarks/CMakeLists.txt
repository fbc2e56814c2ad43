if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

find_package(OpenMP REQUIRED COMPONENTS CXX)

add_executable(fma-loop fma_loop.cpp)
target_compile_options(fma-loop PRIVATE -O3 -ffp-contract=fast -mprefer-vector-width=512)
target_link_libraries(fma-loop PRIVATE OpenMP::OpenMP_CXX)
set_target_properties(fma-loop PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
