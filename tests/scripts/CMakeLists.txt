dnnsweep_test(scripts NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
set_source_files_properties(architectures_test.cpp PROPERTIES COMPILE_DEFINITIONS DNNSWEEP_CMAKE="${CMAKE_COMMAND}")
