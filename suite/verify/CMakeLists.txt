dnnsweep_library(verify
  LINKS dnnsweep::measure)
