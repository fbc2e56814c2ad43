if(NOT TARGET dnnsweep_cudnn)
  return()
endif()

# Defines the calls that need a device, in place of NVIDIA's. They are hidden so that the real libraries, which
# serve all other calls, keep to their own versions.
file(GLOB mock_sources CONFIGURE_DEPENDS mock/*.cpp)
list(FILTER mock_sources EXCLUDE REGEX "/(main|nccl|nccl_library)\\.cpp$")
add_library(cudnn_mock OBJECT ${mock_sources})
target_compile_options(cudnn_mock PRIVATE ${DNNSWEEP_OPTIMISATION} -fvisibility=hidden)
target_link_libraries(cudnn_mock PUBLIC dnnsweep_common dnnsweep::cuda_headers CUDNN::cudnn CUDA::cublasLt ${CMAKE_DL_LIBS})
target_precompile_headers(cudnn_mock REUSE_FROM dnnsweep_headers)
set_source_files_properties(
  mock/array.cpp mock/convolution.cpp mock/launch.cpp mock/gemm.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno" SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(mock/launch.cpp PROPERTIES INCLUDE_DIRECTORIES "${PROJECT_BINARY_DIR}/backends/cudnn")

# Not a dnnsweep_program, so it is never installed.
add_executable(cudnn-mock mock/main.cpp mock/nccl.cpp)
target_link_libraries(cudnn-mock PRIVATE cudnn_mock dnnsweep::cudnn dnnsweep::worker)
target_compile_definitions(cudnn-mock PRIVATE DNNSWEEP_STUB_DRIVER="${CUDAToolkit_LIBRARY_DIR}/stubs/libcuda.so")
set_target_properties(cudnn-mock PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

# A test that needs several ranks names it in DNNSWEEP_NCCL. The link below leads the mock to the MPI plugin.
add_library(mock_nccl MODULE mock/nccl_library.cpp)
set_target_properties(mock_nccl PROPERTIES
  OUTPUT_NAME nccl SUFFIX .so.2 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib/nccl")
target_link_options(cudnn-mock PRIVATE LINKER:--export-dynamic-symbol=dnnsweep_mock_all_reduce)
add_dependencies(cudnn-mock mock_nccl)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib")
file(CREATE_LINK "${PROJECT_BINARY_DIR}/lib/dnnsweep" "${PROJECT_BINARY_DIR}/tests/lib/dnnsweep" SYMBOLIC)

file(GLOB test_sources CONFIGURE_DEPENDS *_test.cpp)
dnnsweep_test(cudnn SOURCES ${test_sources} LINKS cudnn_mock dnnsweep::verify)
add_dependencies(cudnn_test dnnsweep)
