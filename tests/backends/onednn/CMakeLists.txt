if(NOT TARGET dnnsweep-backend-onednn)
  return()
endif()

set(rules conv_tiles.cpp group_tiles.cpp matmul_plan.cpp recurrent_split.cpp)  # they need no oneDNN
list(TRANSFORM rules PREPEND "${PROJECT_SOURCE_DIR}/backends/onednn/")
dnnsweep_test(onednn SOURCES onednn_test.cpp benchdnn_test.cpp describe_test.cpp experts_test.cpp
  llama_test.cpp many_threads_test.cpp quantised_test.cpp splits_test.cpp ../subject.cpp ${rules}
  LINKS dnnsweep::bandwidth dnnsweep::models known_refusals reference dnnsweep::workers dnnsweep::worker NEEDS dnnsweep dnnsweep-backend-onednn)
target_compile_options(onednn_test PRIVATE -Wno-unknown-pragmas)  # OpenMP's, in the loops' header
set_source_files_properties(describe_test.cpp PROPERTIES COMPILE_DEFINITIONS "DNNSWEEP_COMPILER=\"${CMAKE_CXX_COMPILER}\"")
