dnnsweep_library(cluster
  SOURCES job.cpp sbatch_options.cpp submit.cpp
  LINKS dnnsweep::measure)
