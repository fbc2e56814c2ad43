find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(HWLOC_LIBRARY hwloc REQUIRED)

dnnsweep_library(workers
  LINKS dnnsweep::protocol dnnsweep::results dnnsweep::sweep
  PRIVATE_LINKS "${HWLOC_LIBRARY}")
target_include_directories(dnnsweep_workers SYSTEM PRIVATE "${HWLOC_INCLUDE_DIR}")
