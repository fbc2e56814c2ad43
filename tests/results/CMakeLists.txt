dnnsweep_test(results LINKS dnnsweep::results NEEDS dnnsweep)
