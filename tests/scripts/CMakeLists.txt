dnnsweep_test(scripts)
set_source_files_properties(architectures_test.cpp PROPERTIES COMPILE_DEFINITIONS DNNSWEEP_CMAKE="${CMAKE_COMMAND}")
