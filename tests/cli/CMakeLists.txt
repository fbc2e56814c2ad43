dnnsweep_test(cli LINKS dnnsweep::measure NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
