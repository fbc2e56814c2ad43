dnnsweep_test(workers LINKS dnnsweep::measure NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
