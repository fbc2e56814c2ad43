find_package(Eigen3 REQUIRED NO_MODULE)

dnnsweep_library(analysis
  LINKS dnnsweep::results
  PRIVATE_LINKS Eigen3::Eigen)
