dnnsweep_test(report LINKS dnnsweep::compare NEEDS dnnsweep)
