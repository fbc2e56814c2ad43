dnnsweep_library(protocol
  SOURCES worker/channel.cpp worker/json.cpp
  LINKS dnnsweep::graph)

find_path(BOOST_HASH2_INCLUDE_DIR boost/hash2/xxhash.hpp REQUIRED)  # Boost 1.88 or newer
dnnsweep_library(worker
  SOURCES worker/digest.cpp worker/library.cpp worker/serve.cpp
  LINKS dnnsweep::protocol ${CMAKE_DL_LIBS})
target_include_directories(dnnsweep_worker SYSTEM PRIVATE "${BOOST_HASH2_INCLUDE_DIR}")
set_source_files_properties(worker/digest.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

dnnsweep_library(lowering
  SOURCES lowering/fold.cpp lowering/lowering.cpp lowering/memory_plan.cpp lowering/program.cpp
  LINKS dnnsweep::graph)

add_subdirectory(onednn)
add_subdirectory(cudnn)
add_subdirectory(python)
