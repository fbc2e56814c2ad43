dnnsweep_test(sweep SOURCES config_test.cpp exclusions_test.cpp expand_test.cpp LINKS dnnsweep::sweep)
