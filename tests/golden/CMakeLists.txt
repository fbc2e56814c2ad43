set_property(DIRECTORY PROPERTY LABELS frameworks)

dnnsweep_test(golden SOURCES golden_test.cpp LINKS dnnsweep::measure NEEDS python_workers)
