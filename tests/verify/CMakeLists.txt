dnnsweep_test(verify LINKS dnnsweep::verify NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
