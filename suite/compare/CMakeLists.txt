find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

dnnsweep_library(compare
  LINKS dnnsweep::results
  PRIVATE_LINKS Eigen3::Eigen)
target_include_directories(dnnsweep_compare SYSTEM PRIVATE "${BOOST_MATH_INCLUDE_DIR}")
