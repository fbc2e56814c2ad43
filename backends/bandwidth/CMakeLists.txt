find_package(OpenMP REQUIRED COMPONENTS CXX)

dnnsweep_library(bandwidth SOURCES bandwidth.cpp)
target_link_libraries(dnnsweep_bandwidth PRIVATE OpenMP::OpenMP_CXX)
set_source_files_properties(bandwidth.cpp PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
dnnsweep_program(dnnsweep-bandwidth SOURCES main.cpp LINKS dnnsweep::bandwidth)
