# The golden values are compiled in, so that an installed program can check a backend.
set(golden "${PROJECT_SOURCE_DIR}/configs/golden.csv")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${golden}")
file(READ "${golden}" text)
file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/golden_csv.inc" CONTENT "R\"csv(@text@)csv\"\n" @ONLY)

# Each ops/NAME.cpp adds its entries to the op table in add_NAME(). The files whose ops are used by the entries of
# others come first, so that `check --ops` meets each op alone and can name a wrong one.
file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/ops" ops/*.cpp)
list(TRANSFORM files REPLACE "\\.cpp$" "")
list(PREPEND files dense activations conv norms pools embedding)
list(REMOVE_DUPLICATES files)
list(TRANSFORM files PREPEND add_)
list(JOIN files ", " functions)
set(declarations "")
foreach(function IN LISTS files)
  string(APPEND declarations "void ${function}(Entries& table);\n")
endforeach()
configure_file(entry_files.hpp.in "${PROJECT_BINARY_DIR}/generated/suite/verify/entry_files.hpp" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cpp ops/*.cpp)
dnnsweep_library(verify
  SOURCES ${sources}
  LINKS dnnsweep::measure)
target_include_directories(dnnsweep_verify PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
