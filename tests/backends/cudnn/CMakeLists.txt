if(NOT TARGET dnnsweep_cudnn)
  return()
endif()

# Defines the calls that need a device, in place of NVIDIA's. They are hidden so that the real libraries, which
# serve all other calls, keep to their own versions.
add_library(stand_in OBJECT
  stand_in/array.cpp stand_in/batch_norm.cpp stand_in/cells.cpp stand_in/convolution.cpp stand_in/descriptor.cpp
  stand_in/engines.cpp stand_in/h100.cpp stand_in/handle.cpp stand_in/interpreter.cpp stand_in/launch.cpp
  stand_in/matmul.cpp stand_in/memory.cpp stand_in/normalise.cpp stand_in/operations.cpp stand_in/pooling.cpp
  stand_in/product.cpp stand_in/recurrent.cpp stand_in/refusal.cpp stand_in/runtime.cpp stand_in/stream.cpp
  stand_in/switches.cpp stand_in/team.cpp)
target_compile_options(stand_in PRIVATE ${DNNSWEEP_OPTIMISATION} -fvisibility=hidden)
target_link_libraries(stand_in PUBLIC dnnsweep_common dnnsweep::cuda_headers CUDNN::cudnn CUDA::cublasLt ${CMAKE_DL_LIBS})
target_precompile_headers(stand_in REUSE_FROM dnnsweep_headers)
set_source_files_properties(
  stand_in/array.cpp stand_in/convolution.cpp stand_in/launch.cpp stand_in/normalise.cpp stand_in/product.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno" SKIP_PRECOMPILE_HEADERS ON)

# Not a dnnsweep_program, so it is never installed.
add_executable(cudnn-stand-in stand_in/main.cpp)
target_link_libraries(cudnn-stand-in PRIVATE stand_in dnnsweep::cudnn dnnsweep::worker)
target_compile_definitions(cudnn-stand-in PRIVATE DNNSWEEP_STUB_DRIVER="${CUDAToolkit_LIBRARY_DIR}/stubs/libcuda.so")
set_target_properties(cudnn-stand-in PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

dnnsweep_test(cudnn
  SOURCES backend_test.cpp bundle_test.cpp describe_test.cpp kernels_test.cpp planning_test.cpp stand_in_test.cpp
  LINKS stand_in dnnsweep::measure)
