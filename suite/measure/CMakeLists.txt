find_package(benchmark 1.9 REQUIRED)

# The golden values are compiled in, so that an installed program can check a backend.
set(golden "${PROJECT_SOURCE_DIR}/configs/golden.csv")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${golden}")
file(READ "${golden}" text)
file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/golden_csv.inc" CONTENT "R\"csv(@text@)csv\"\n" @ONLY)

dnnsweep_library(measure
  LINKS dnnsweep::workers
  PRIVATE_LINKS benchmark::benchmark)
target_include_directories(dnnsweep_measure PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
set_source_files_properties(inventory.cpp record.cpp PROPERTIES COMPILE_DEFINITIONS DNNSWEEP_VERSION="${PROJECT_VERSION}")
