dnnsweep_library(results
  LINKS dnnsweep::models dnnsweep::io)
