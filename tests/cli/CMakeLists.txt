dnnsweep_test(cli LINKS dnnsweep::verify NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
