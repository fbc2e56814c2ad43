dnnsweep_test(compare
  SOURCES commands_test.cpp comparison_test.cpp gate_test.cpp
  LINKS dnnsweep::compare
  NEEDS dnnsweep fake-worker)
