foreach(step_ms 1 3)
  add_library(mock_dnnl_${step_ms}ms SHARED mock_library.cpp)
  target_compile_definitions(mock_dnnl_${step_ms}ms PRIVATE STEP_MS="${step_ms}")
  set_target_properties(mock_dnnl_${step_ms}ms PROPERTIES OUTPUT_NAME mock LIBRARY_OUTPUT_DIRECTORY ${step_ms}ms)
endforeach()

# Its RPATH has a folder that does not move with the program, as in a build tree, and one that does, as in a package.
# The compiler adds its environment, which has the real libdnnl.so.3, so the mock has another name.
add_executable(mock-library-worker mock_library_worker.cpp)
target_link_options(mock-library-worker PRIVATE LINKER:--disable-new-dtags)
target_link_libraries(mock-library-worker PRIVATE mock_dnnl_1ms)
set_target_properties(mock-library-worker PROPERTIES BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "env/lib;$ORIGIN/../lib/dnnsweep")

dnnsweep_test(compare
  LINKS dnnsweep::compare
  NEEDS dnnsweep fake-worker dnnsweep-backend-onednn mock-library-worker mock_dnnl_3ms)
