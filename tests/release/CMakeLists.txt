dnnsweep_test(release SOURCES format_1_test.cpp LINKS dnnsweep::results NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
