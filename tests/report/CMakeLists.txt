dnnsweep_test(report LINKS dnnsweep::results NEEDS dnnsweep)
