find_package(Eigen3 REQUIRED NO_MODULE)

dnnsweep_library(analysis
  SOURCES paradnn.cpp platforms.cpp regression.cpp sensitivity.cpp speedup.cpp study.cpp tally.cpp trend.cpp
  LINKS dnnsweep::results
  PRIVATE_LINKS Eigen3::Eigen)
