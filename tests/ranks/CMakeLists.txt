dnnsweep_test(ranks LINKS dnnsweep::measure NEEDS dnnsweep dnnsweep-backend-onednn fake-worker python_workers)
