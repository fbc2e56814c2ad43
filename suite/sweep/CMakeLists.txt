find_package(yaml-cpp 0.8 REQUIRED)

# Each configs/NAME.yaml is compiled in as the preset NAME. Its first line is its description.
file(GLOB presets CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/configs/*.yaml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${presets})
set(entries "")
foreach(preset IN LISTS presets)
  cmake_path(GET preset STEM name)
  file(READ "${preset}" text)
  string(APPEND entries "{\"${name}\", R\"yaml(${text})yaml\"},\n")
endforeach()
file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/presets.inc" CONTENT "@entries@" @ONLY)

dnnsweep_library(sweep
  LINKS dnnsweep::models dnnsweep::io
  PRIVATE_LINKS dnnsweep::protocol yaml-cpp::yaml-cpp)
target_include_directories(dnnsweep_sweep PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
