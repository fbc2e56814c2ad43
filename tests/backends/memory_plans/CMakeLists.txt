dnnsweep_test(memory_plans LINKS dnnsweep::lowering dnnsweep::models)
