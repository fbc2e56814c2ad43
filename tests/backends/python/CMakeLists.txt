set_property(DIRECTORY PROPERTY LABELS frameworks)

dnnsweep_test(frameworks
  SOURCES cuda_test.cpp experts_test.cpp frameworks_test.cpp llama_test.cpp openmp_waiting_test.cpp quantised_test.cpp
          sources_test.cpp startup_test.cpp
  LINKS dnnsweep::verify dnnsweep::models
  NEEDS dnnsweep dnnsweep-backend-onednn python_workers)
