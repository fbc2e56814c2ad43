find_package(CLI11 2.7 REQUIRED)

add_library(cli11_declarations INTERFACE)
target_link_libraries(cli11_declarations INTERFACE CLI11::CLI11)
target_compile_definitions(cli11_declarations INTERFACE CLI11_COMPILE)

# The libraries do the heavy work, so the commands are built for the quickest compile.
set(DNNSWEEP_OPTIMISATION -O0)
dnnsweep_precompile(cli_headers HEADERS <CLI/CLI.hpp> OPTIONS ${DNNSWEEP_OPTIMISATION} LINKS cli11_declarations)

file(GLOB commands CONFIGURE_DEPENDS *.cpp)
dnnsweep_program(dnnsweep SOURCES ${commands} LINKS cli11_declarations dnnsweep::slurm dnnsweep::verify dnnsweep::compare dnnsweep::report)
target_precompile_headers(dnnsweep REUSE_FROM cli_headers)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS DNNSWEEP_VERSION="${PROJECT_VERSION}")
add_dependencies(dnnsweep dnnsweep-rank)
# The linker keeps the first copy of an inline function. These libraries come first, so that they call optimised ones.
set(first io results models sweep compare report)
list(TRANSFORM first REPLACE ".+" "$<TARGET_FILE:dnnsweep_\\0>")
target_link_options(dnnsweep PRIVATE LINKER:--whole-archive ${first} LINKER:--no-whole-archive)
