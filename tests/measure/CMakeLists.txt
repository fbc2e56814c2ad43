dnnsweep_test(measure LINKS dnnsweep::verify NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
