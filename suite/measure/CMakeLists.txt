find_package(benchmark 1.9 REQUIRED)

dnnsweep_library(measure
  LINKS dnnsweep::workers
  PRIVATE_LINKS benchmark::benchmark)
set_source_files_properties(inventory.cpp record.cpp PROPERTIES COMPILE_DEFINITIONS DNNSWEEP_VERSION="${PROJECT_VERSION}")
