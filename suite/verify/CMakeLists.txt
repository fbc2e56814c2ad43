dnnsweep_library(verify
  LINKS dnnsweep::workers)
