if(NOT TARGET dnnsweep-backend-onednn)
  return()
endif()

dnnsweep_test(onednn SOURCES onednn_test.cpp benchdnn_test.cpp describe_test.cpp llama_test.cpp quantised_test.cpp ../subject.cpp
  LINKS known_refusals reference dnnsweep::workers dnnsweep::worker NEEDS dnnsweep dnnsweep-backend-onednn)
target_compile_options(onednn_test PRIVATE -Wno-unknown-pragmas)  # OpenMP's, in the loops' header
set_source_files_properties(describe_test.cpp PROPERTIES COMPILE_DEFINITIONS "DNNSWEEP_COMPILER=\"${CMAKE_CXX_COMPILER}\"")
