dnnsweep_library(client
  SOURCES backend_program.cpp own_library.cpp process.cpp replies.cpp worker.cpp worker_text.cpp
  LINKS dnnsweep::protocol dnnsweep::text)

find_package(benchmark 1.9 REQUIRED)
find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(HWLOC_LIBRARY hwloc REQUIRED)

# The golden values are compiled in, so that an installed program can check a backend.
set(golden "${PROJECT_SOURCE_DIR}/configs/golden.csv")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${golden}")
file(READ "${golden}" text)
file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/golden_csv.inc" CONTENT "R\"csv(@text@)csv\"\n" @ONLY)

dnnsweep_library(measure
  SOURCES cgroup.cpp clock_check.cpp core_claims.cpp estimate.cpp golden.cpp machine.cpp measure.cpp platform.cpp
          progress.cpp record.cpp resume.cpp round.cpp samples.cpp selection.cpp
          commands/check.cpp commands/info.cpp commands/plan.cpp commands/request.cpp commands/results_table.cpp
          commands/run.cpp
  LINKS dnnsweep::client dnnsweep::results dnnsweep::sweep
  PRIVATE_LINKS benchmark::benchmark "${HWLOC_LIBRARY}")
target_include_directories(dnnsweep_measure PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(dnnsweep_measure SYSTEM PRIVATE "${HWLOC_INCLUDE_DIR}")
set_source_files_properties(record.cpp PROPERTIES COMPILE_DEFINITIONS DNNSWEEP_VERSION="${PROJECT_VERSION}")
