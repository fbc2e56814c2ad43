dnnsweep_test(models LINKS dnnsweep::models dnnsweep::protocol)
