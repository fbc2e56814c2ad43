dnnsweep_test(measure LINKS dnnsweep::measure NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
