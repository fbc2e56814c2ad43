dnnsweep_library(slurm
  LINKS dnnsweep::workers)
