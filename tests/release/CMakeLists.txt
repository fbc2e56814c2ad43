dnnsweep_test(release LINKS dnnsweep::results NEEDS dnnsweep dnnsweep-backend-onednn fake-worker)
