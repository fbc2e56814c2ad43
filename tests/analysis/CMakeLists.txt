dnnsweep_test(analysis LINKS dnnsweep::analysis NEEDS dnnsweep)
