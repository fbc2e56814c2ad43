dnnsweep_test(io LINKS dnnsweep::io)
