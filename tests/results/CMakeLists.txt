dnnsweep_test(results SOURCES csv_test.cpp files_test.cpp same_work_test.cpp LINKS dnnsweep::results NEEDS dnnsweep)
