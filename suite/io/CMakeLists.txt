find_path(FCCP_INCLUDE_DIR csv.h PATH_SUFFIXES libfccp fast-cpp-csv-parser REQUIRED
  DOC "The folder with csv.h of Fast C++ CSV Parser")

dnnsweep_library(io)
target_include_directories(dnnsweep_io SYSTEM PRIVATE "${FCCP_INCLUDE_DIR}")
# These see every cell of a file.
set_source_files_properties(csv_record.cpp csv_table.cpp decimal_mark.cpp quantity.cpp
  PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
