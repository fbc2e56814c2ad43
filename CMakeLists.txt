cmake_minimum_required(VERSION 3.28)
project(dnnsweep VERSION 1.2.0 DESCRIPTION "A benchmark suite for deep-learning hardware" LANGUAGES CXX)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(CTest)
include(Targets)
include(CudnnToolkit)

add_subdirectory(models)
add_subdirectory(backends)
add_subdirectory(suite)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()

include(Packaging)
