dnnsweep_test(package SLOW_IN_CI)
set_source_files_properties(package_test.cpp PROPERTIES COMPILE_DEFINITIONS DNNSWEEP_CPACK="${CMAKE_CPACK_COMMAND}")
