dnnsweep_program(dnnsweep-rank SOURCES main.cpp LINKS dnnsweep::workers)
add_dependencies(dnnsweep-rank mpi_plugin)
