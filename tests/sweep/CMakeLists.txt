dnnsweep_test(sweep LINKS dnnsweep::sweep dnnsweep::results)
