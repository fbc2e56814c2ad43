find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)

dnnsweep_library(compare
  LINKS dnnsweep::results)
target_include_directories(dnnsweep_compare SYSTEM PRIVATE "${BOOST_MATH_INCLUDE_DIR}")
