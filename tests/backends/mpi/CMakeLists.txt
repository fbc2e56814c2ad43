dnnsweep_test(shared_memory SOURCES shared_memory_test.cpp "${PROJECT_SOURCE_DIR}/backends/mpi/shared_memory.cpp")
