find_path(FCCP_INCLUDE_DIR csv.h PATH_SUFFIXES libfccp fast-cpp-csv-parser REQUIRED
  DOC "The folder with csv.h of Fast C++ CSV Parser")

dnnsweep_library(io)
target_include_directories(dnnsweep_io SYSTEM PRIVATE "${FCCP_INCLUDE_DIR}")
