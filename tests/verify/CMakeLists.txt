dnnsweep_test(verify LINKS dnnsweep::measure NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
