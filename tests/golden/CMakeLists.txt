set_property(DIRECTORY PROPERTY LABELS frameworks)

dnnsweep_test(golden SOURCES golden_test.cpp NEEDS python_workers)
