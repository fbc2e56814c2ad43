dnnsweep_test(results LINKS dnnsweep::analysis NEEDS dnnsweep)
