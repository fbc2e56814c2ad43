if(NOT DNNSWEEP_HAS_CUDNN)
  return()
endif()

dnnsweep_precompile(dnnsweep_cudnn_headers
  HEADERS <cublasLt.h> <cuda_bf16.h> <cuda_fp16.h> <cuda_runtime_api.h> <cudnn.h> <deque> <source_location>
  OPTIONS ${DNNSWEEP_OPTIMISATION}
  LINKS dnnsweep::cuda_headers)

# The host code links none of NVIDIA's libraries and no kernel, so that the tests can give it a mock for them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
dnnsweep_library(cudnn
  SOURCES ${sources}
  LINKS dnnsweep::cuda_headers dnnsweep::lowering dnnsweep::worker ${CMAKE_DL_LIBS}
  HEADERS_FROM dnnsweep_cudnn_headers)

file(GLOB kernel_headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" kernels/*.hpp)
list(TRANSFORM kernel_headers REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" includes ${kernel_headers})
file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/all_kernels.inc" CONTENT "@includes@" @ONLY)
set_source_files_properties(kernels/launch.cu PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")

dnnsweep_program(dnnsweep-backend-cudnn
  SOURCES main.cpp kernels/launch.cu
  LINKS dnnsweep::cudnn CUDNN::cudnn CUDA::cublasLt CUDA::cudart_static)
target_compile_options(dnnsweep-backend-cudnn PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--threads=0;$<$<BOOL:${DNNSWEEP_WERROR}>:--Werror=all-warnings>>")
