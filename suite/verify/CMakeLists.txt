# The golden values are compiled in, so that an installed program can check a backend.
set(golden "${PROJECT_SOURCE_DIR}/configs/golden.csv")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${golden}")
file(READ "${golden}" text)
file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/golden_csv.inc" CONTENT "R\"csv(@text@)csv\"\n" @ONLY)

dnnsweep_library(verify
  LINKS dnnsweep::measure)
target_include_directories(dnnsweep_verify PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
