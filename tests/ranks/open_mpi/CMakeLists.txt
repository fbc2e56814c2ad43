dnnsweep_test(open_mpi SLOW_IN_CI LINKS dnnsweep::workers NEEDS dnnsweep dnnsweep-backend-onednn)
