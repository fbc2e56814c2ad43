# Looks for CUDA 12 or newer with cuDNN 9, and sets DNNSWEEP_HAS_CUDNN. Without them everything else still builds.
# With them there are CMake's CUDA:: targets, CUDNN::cudnn, and dnnsweep::cuda_headers for code that links neither.

option(DNNSWEEP_CUDNN "Build the cuDNN backend if a CUDA toolkit with cuDNN 9 is found" ON)
set(DNNSWEEP_GPUS auto CACHE STRING
  "Compile for: auto (the cards seen, else all from sm_75), all, or quick (the cards seen, else sm_90)")
set(DNNSWEEP_HAS_CUDNN OFF)
if(NOT DNNSWEEP_CUDNN)
  return()
endif()

macro(without_cudnn reason)
  message(STATUS "The cudnn backend is left out: ${reason}")
  return()
endmacro()

# What the user names comes first, then the toolkit that scripts/setup.sh installs, then PATH.
if(CMAKE_CUDA_COMPILER)
  set(nvcc "${CMAKE_CUDA_COMPILER}")
else()
  find_program(nvcc nvcc NO_CACHE PATH_SUFFIXES bin
    HINTS ${CUDAToolkit_ROOT} "${PROJECT_SOURCE_DIR}/build/cuda" ENV CUDAToolkit_ROOT ENV CUDA_HOME
    PATHS /usr/local/cuda /opt/cuda)
endif()
if(NOT nvcc)
  without_cudnn("no CUDA toolkit was found")
endif()
file(REAL_PATH "${nvcc}" toolkit)
cmake_path(GET toolkit PARENT_PATH toolkit)
cmake_path(GET toolkit PARENT_PATH toolkit)

set(cudnn_roots ${CUDNN_ROOT} $ENV{CUDNN_ROOT} "${toolkit}")
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${cudnn_roots} PATH_SUFFIXES include)  # new in cuDNN 9
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 NAMES_PER_DIR HINTS ${cudnn_roots} PATH_SUFFIXES lib64 lib)
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  without_cudnn("cuDNN 9 was not found for ${nvcc}; CUDNN_ROOT may name its folder")
endif()

# nvcc refuses a compiler that is newer than itself, so the system's is tried after ours.
foreach(host IN ITEMS "${CMAKE_CXX_COMPILER}" /usr/bin/g++)
  if(CMAKE_CUDA_HOST_COMPILER)
    break()
  endif()
  execute_process(COMMAND "${nvcc}" -ccbin "${host}" -std=c++20 -x cu -M /dev/null
    RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)
  if(NOT refused)
    set(CMAKE_CUDA_HOST_COMPILER "${host}" CACHE FILEPATH "The C++ compiler that nvcc uses")
  endif()
endforeach()
if(NOT CMAKE_CUDA_HOST_COMPILER)
  without_cudnn("${nvcc} compiles C++20 with no compiler here; scripts/setup.sh --cuda installs one that does")
endif()

if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}")
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES)
  include(CudaArchitectures)
  choose_cuda_architectures(CMAKE_CUDA_ARCHITECTURES "${nvcc}" "${DNNSWEEP_GPUS}")
endif()
message(STATUS "The cudnn backend is compiled for ${CMAKE_CUDA_ARCHITECTURES}")
set(CMAKE_CUDA_COMPILER "${nvcc}" CACHE FILEPATH "nvcc")
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
enable_language(CUDA)
find_package(CUDAToolkit)
if(NOT TARGET CUDA::cublasLt OR NOT TARGET CUDA::cudart_static)
  without_cudnn("the toolkit of ${nvcc} lacks cuBLAS or the static CUDA runtime")
endif()

add_library(dnnsweep_cuda_headers INTERFACE)
add_library(dnnsweep::cuda_headers ALIAS dnnsweep_cuda_headers)
target_include_directories(dnnsweep_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS} "${CUDNN_INCLUDE_DIR}")

add_library(CUDNN::cudnn UNKNOWN IMPORTED)
set_target_properties(CUDNN::cudnn PROPERTIES
  IMPORTED_LOCATION "${CUDNN_LIBRARY}" INTERFACE_LINK_LIBRARIES dnnsweep::cuda_headers)
set(DNNSWEEP_HAS_CUDNN ON)
