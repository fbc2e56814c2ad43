find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)

dnnsweep_library(compare
  SOURCES sides.cpp pairs.cpp statistic.cpp provenance.cpp allowances.cpp comparison.cpp
          pair_work.cpp common_slowdown.cpp
          retrial.cpp in_turn.cpp base_build.cpp remeasure.cpp workers.cpp calibration.cpp
          formats.cpp junit.cpp benchmark_json.cpp
  LINKS dnnsweep::results dnnsweep::sweep
  PRIVATE_LINKS dnnsweep::measure)
target_include_directories(dnnsweep_compare SYSTEM PRIVATE "${BOOST_MATH_INCLUDE_DIR}")
