dnnsweep_test(scripts)
