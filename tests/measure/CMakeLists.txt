dnnsweep_test(measure
  SOURCES clock_test.cpp commands_test.cpp cores_test.cpp method_test.cpp onednn_test.cpp own_library_test.cpp
          replies_test.cpp rules_test.cpp survival_test.cpp
  LINKS dnnsweep::measure
  NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
