dnnsweep_test(cluster SOURCES submit_test.cpp LINKS dnnsweep::results NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
