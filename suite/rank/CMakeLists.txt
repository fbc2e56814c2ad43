dnnsweep_program(dnnsweep-rank SOURCES main.cpp LINKS dnnsweep::workers)

# It is loaded into another project's launcher, so it needs only the C library, and has no sanitizer or search path.
add_library(dnnsweep-loopback MODULE loopback.cpp)
target_compile_options(dnnsweep-loopback PRIVATE ${DNNSWEEP_OPTIMISATION} -fno-sanitize=all)
target_link_options(dnnsweep-loopback PRIVATE -fno-sanitize=all LINKER:--as-needed)
set_target_properties(dnnsweep-loopback PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/dnnsweep")
install(TARGETS dnnsweep-loopback DESTINATION lib/dnnsweep)
install(CODE [[file(RPATH_REMOVE FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/dnnsweep/libdnnsweep-loopback.so")]])

add_dependencies(dnnsweep-rank mpi_plugin dnnsweep-loopback)
